about: A service registers with its own token but leaves with the client's, which therefore needs write on every service.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.9.1" }
tokens:
  - name: modest
    rules: |
      agent_prefix "" { policy = "read" }
      node_prefix "" { policy = "write" }
      service_prefix "" { policy = "read" }
      service "nomad-client" { policy = "write" }
nomad: { clients: { token: modest } }
jobs:
  web: { services: [{ name: web, port: http }] }
steps:
  - deploy: { job: web }
  - expect_catalog: { service: web, instances: 1 }
  - stop: { job: web }
  - expect_calls: { path: /agent/service/deregister, with: agent, refused: permission-denied }
  - expect_catalog: { service: web, instances: 1 }

  - note: Nomad keeps trying, so the wider policy lets the service leave the agent.
    save_policy:
      Name: modest
      Rules: |
        agent_prefix "" { policy = "read" }
        node_prefix "" { policy = "write" }
        service_prefix "" { policy = "write" }
  - expect_calls: { path: /agent/service/deregister, refused: {}, count: 0 }
  - request: { path: "/v1/agent/services?filter=Service==web", expect: { length: { "": 0 } } }

  - note: Before 1.15 the catalog keeps it, because Consul syncs with the token that was logged out meanwhile.
    expect_leaks: { services: [web] }
    requires: { consul: "<1.15" }
