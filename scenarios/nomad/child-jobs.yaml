about: Periodic and dispatched jobs run as children with ids of their own, but a rule sees the parent's id.
include: [setup/method.yaml, setup/identities.yaml]
requires: { nomad: ">=1.7" }
binding_rules:
  - { AuthMethod: nomad-workloads, BindType: service, BindName: "${value.nomad_job_id}" }
jobs:
  nightly: { type: periodic, services: [nightly] }
  order: { type: dispatched, services: [order] }
steps:
  - deploy: {}
  - expect_token: { service: nightly, holds: own, with: { service_identities: [nightly] } }
  - expect_token: { service: order, holds: own, with: { service_identities: [order] } }
  - stop: {}
  - expect_login_tokens: { count: 0 }
