about: A service that Nomad keeps itself never logs in, and a group cannot mix the two providers.
include: [setup/workload-identity.yaml]
jobs:
  own: { services: [{ name: own, provider: nomad }] }
  mixed: { services: [{ name: one, provider: nomad }, { name: other }] }
steps:
  - deploy: { job: own }
  - expect_allocation: { job: own, status: running }
  - expect_calls: { path: /acl/login, count: 0 }
  - expect_catalog: { service: own, instances: 0 }
  - deploy: { job: mixed }
    refused: { says: provider }
