about: What an agent's tokens are for, which falls back to which, and which of those set by API survive a restart.
tags: [tokens]
consul:
  agents:
    server: {}
    plain: { role: client, start: false, tokens: { agent: plain-node } }
    powerless: { role: client, start: false, tokens: { agent: nothing } }
    fallback:
      role: client
      start: false
      tokens: { agent: none, default: fallback-node }
      config: { acl: { enable_token_persistence: true } }
tokens:
  - { name: plain-node, rules: 'node "plain" { policy = "write" }' }
  - { name: fallback-node, node_identities: [fallback] }
  - { name: nothing }
  - name: dns
    rules: |
      node_prefix "" { policy = "read" }
      service_prefix "" { policy = "read" }
steps:
  - note: Write on its own node is all that an agent needs to sync itself.
    start_agent: { name: plain }
  - request: { path: /v1/catalog/node/plain, expect: { json: { /Node/TaggedAddresses/lan: 127.0.0.1 } } }
  - start_agent: { name: powerless }
  - { expect_log: { says: blocked by ACLs }, agent: powerless }

  - note: With no agent token, the default one does that work.
    start_agent: { name: fallback }
  - request: { path: /v1/catalog/node/fallback, expect: { json: { /Node/TaggedAddresses/lan: 127.0.0.1 } } }

  - note: DNS carries no token, so it sees what the default token sees.
    register_service: { name: web }
  - { expect_dns: { name: web.service.consul, answers: 0 }, agent: plain }
  - { set_agent_token: { slot: default, token: dns }, agent: plain }
  - { set_agent_token: { slot: default, token: dns }, agent: fallback }
  - { expect_dns: { name: web.service.consul, answers: 1 }, agent: plain }

  - note: Without persistence even a reload forgets it. With persistence it beats the file.
    reload_agent: { name: plain }
  - { expect_dns: { name: web.service.consul, answers: 0 }, agent: plain }
  - restart_agent: { name: fallback }
  - { expect_dns: { name: web.service.consul, answers: 1 }, agent: fallback }
