about: Before 1.9.1 a service is deregistered with its own token, which a finished task has already logged out.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.7, <1.9.1" }
jobs:
  stopped: { type: batch, services: [stopped] }
  finished: { type: batch, services: [finished] }
steps:
  - deploy: {}
  - stop: { job: stopped }
  - expect_calls: { path: /agent/service/deregister, with: own }
  - expect_catalog: { service: stopped, instances: 0 }

  - finish: { job: finished }
  - expect_calls: { path: /agent/service/deregister, with: own, refused: token-not-found }
  - expect_leaks: { services: [finished] }
