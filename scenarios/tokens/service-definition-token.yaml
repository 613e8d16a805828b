about: A service in an agent's configuration reaches the catalog only with a token, its own or the default one.
tags: [tokens]
consul:
  agents:
    server: {}
    edge: { role: client, start: false, services: [{ name: web, token: web }, { name: orphan }] }
tokens: [{ name: web, service_identities: [web] }]
steps:
  - start_agent: { name: edge }
  - expect_catalog: { service: web, instances: 1 }
  - { expect_log: { says: Service registration blocked by ACLs }, agent: edge }
  - expect_catalog: { service: orphan, instances: 0 }
  - { request: { path: /v1/agent/services, expect: { json: { /orphan/Service: orphan } } }, agent: edge }
