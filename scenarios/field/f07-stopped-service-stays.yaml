about: A service's token is gone before its deregistration, which then fails for good. Nomad 1.9.1 uses the client's token.
links: [https://github.com/hashicorp/nomad/issues/23494, https://github.com/hashicorp/nomad/pull/24166]
tags: [field]
include: [setup/workload-identity.yaml]
nomad: { release: 1.7.3 }
jobs:
  before: { services: [before] }
  after: { services: [after] }
steps:
  - deploy: { job: before }
  - note: The logout wins the race.
    revoke: { service: before }
  - stop: { job: before }
  - expect_calls: { path: /agent/service/deregister, with: own, refused: token-not-found }
  - expect_catalog: { service: before, instances: 1 }

  - upgrade: { to: 1.9.1 }
  - deploy: { job: after }
  - revoke: { service: after }
  - stop: { job: after }
  - expect_calls: { path: /agent/service/deregister, with: agent, count: 1 }
  - expect_calls: { path: /agent/service/deregister, refused: {}, count: 0 }
  - request: { path: "/v1/agent/services?filter=Service==after", expect: { length: { "": 0 } } }

  - note: The report was on Consul 1.17. Before 1.15 the catalog keeps even that one, as Consul syncs with the dead token.
    expect_leaks: { services: [before, after] }
    requires: { consul: "<1.15" }
  - { expect_leaks: { services: [before] }, requires: { consul: ">=1.15" } }
