about: A client agent honours a deleted token on its own endpoints until token_ttl is up. A paused server changes nothing.
tags: [tokens]
consul:
  agents:
    server: {}
    edge: { role: client, config: { acl: { token_ttl: 10m, policy_ttl: 10m } } }
    wary: { role: client, config: { acl: { token_ttl: 200ms } } }
tokens: [{ name: ops, rules: "agent_prefix \"\" { policy = \"read\" }\nkey_prefix \"\" { policy = \"read\" }" }]
steps:
  - { request: { path: /v1/agent/self }, as: ops, agent: edge }
  - { request: { path: /v1/agent/self }, as: ops, agent: wary }
  - pause_agent: { name: server }
  - { request: { path: /v1/agent/self, expect: { status: 200 } }, as: ops, agent: edge }
  - { request: { path: /v1/kv/any }, as: ops, agent: edge, timeout: 200ms, refused: timeout }
  - resume_agent: { name: server }

  - delete: { token: ops }
  - { expect_access: { token: ops, cannot: { read_key: any } }, agent: edge }
  - { request: { path: /v1/agent/self, expect: { status: 200 } }, as: ops, agent: edge }
  - { request: { path: /v1/agent/self }, as: ops, agent: wary, refused: token-not-found }
