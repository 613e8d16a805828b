about: With the servers down, only the recovery token still opens an agent, and only the agent's own endpoints.
tags: [tokens]
consul:
  agents:
    server: {}
    edge: { role: client, config: { acl: { down_policy: deny }, performance: { rpc_hold_timeout: 50ms } } }
tokens: [{ name: operator, rules: 'agent_prefix "" { policy = "write" }' }]
steps:
  - note: While the servers are up, they do not know it.
    request: { path: /v1/catalog/nodes }
    as: recovery
    agent: edge
    refused: token-not-found

  - stop_agent: { name: server }
  - { request: { path: /v1/agent/self }, as: operator, agent: edge, refused: { status: 403 } }
  - { request: { path: /v1/agent/self, expect: { json: { /Config/NodeName: edge } } }, as: recovery, agent: edge }
  - { consul: { args: [members], prints: edge }, as: recovery, agent: edge }
  - { register_service: { name: web }, as: recovery, agent: edge, refused: permission-denied }

  - note: It can replace the agent's tokens, itself included.
    set_agent_token: { slot: recovery, token: operator }
    as: recovery
    agent: edge
  - { request: { path: /v1/agent/self, expect: { status: 200 } }, as: operator, agent: edge }
