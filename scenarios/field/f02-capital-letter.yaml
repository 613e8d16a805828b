about: A service with a capital letter logs in and never appears. Consul lower-cases the bind name, but not the check.
links: [https://github.com/hashicorp/consul/issues/20373, https://github.com/hashicorp/nomad/issues/25704]
tags: [field]
include: [setup/workload-identity.yaml]
jobs:
  billing: { services: [Billing-api] }
steps:
  - deploy: { job: billing }
  - expect_token: { service: Billing-api, with: { service_identities: [billing-api] } }
  - expect_calls: { path: /agent/service/register, refused: permission-denied }
  - expect_catalog: { service: Billing-api, instances: 0 }

  - note: Rename it. A rename alone is made in place and logs nobody in, so start afresh.
    stop: { job: billing }
  - deploy: { job: billing, spec: { services: [billing-api] } }
  - expect_token: { service: billing-api, holds: own }
  - expect_catalog: { service: billing-api, instances: 1 }
