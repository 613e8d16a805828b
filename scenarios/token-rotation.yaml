about: Clone, apply, delete rotates a token with no refused request. Deleting before applying leaves a zombie service.
tags: [tokens]
tokens:
  - { name: web-1, service_identities: [web] }
  - { name: db-1, service_identities: [db] }
  - { name: node-1, node_identities: [server] }
steps:
  - note: A service. Applying the clone means registering it again.
    register_service: { name: web, check: true }
    as: web-1
  - clone_token: { from: web-1, name: web-2 }
  - { register_service: { name: web, check: true }, as: web-2 }
  - delete: { token: web-1 }
  - { update_check: { service: web, status: warning }, as: web-2 }
  - expect_catalog: { service: web, instances: 1, status: warning }
  - { deregister_service: { name: web }, as: web-2 }
  - expect_catalog: { service: web, instances: 0 }

  - note: An agent. Applying the clone means putting it into the slot.
    set_agent_token: { token: node-1 }
  - clone_token: { from: node-1, name: node-2 }
  - set_agent_token: { token: node-2 }
  - delete: { token: node-1 }
  - request: { method: PUT, path: "/v1/agent/maintenance?enable=true" }
  - request: { path: /v1/health/state/critical, expect: { json: { /0/CheckID: _node_maintenance } } }
  - expect_log: { says: blocked by ACLs, absent: true }

  - note: The wrong order. The agent still syncs with the token that is gone, and says 200 to everything.
    register_service: { name: db, check: true }
    as: db-1
  - clone_token: { from: db-1, name: db-2 }
  - delete: { token: db-1 }
  - { update_check: { service: db, status: critical }, as: db-2 }
  - expect_catalog: { service: db, instances: 1, status: passing }
  - expect_log: { says: blocked by ACLs }
  - { deregister_service: { name: db }, as: db-2 }
  - { expect_leaks: { services: [db] }, requires: { consul: "<1.15" } }

  - note: Registering it once more, with a live token, lets it leave.
    register_service: { name: db, check: true }
    as: db-2
  - { deregister_service: { name: db }, as: db-2 }
  - expect_leaks: {}
