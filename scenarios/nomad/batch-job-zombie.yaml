about: A task that exits by itself is logged out before its service is deregistered, and the service stays in the catalog.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.9.1" }
jobs:
  stopped: { type: batch, services: [stopped] }
  finished: { type: batch, services: [finished] }
steps:
  - deploy: {}
  - stop: { job: stopped }
  - expect_catalog: { service: stopped, instances: 0 }

  - finish: { job: finished }
  - expect_calls: { path: /agent/service/deregister, refused: {}, count: 0 }
  - expect_login_tokens: { count: 0 }
  - expect_leaks: { services: [finished] }
    requires: { consul: "<1.15" }
  - note: From 1.15 Consul removes it with the agent's own token.
    expect_catalog: { service: finished, instances: 0 }
    requires: { consul: ">=1.15" }
