about: The service rule puts the namespace before the name, so the token is for a service that nobody registers.
links: [https://github.com/hashicorp/nomad/pull/18878, https://github.com/hashicorp/nomad/pull/19299]
tags: [field]
include: [setup/method.yaml, setup/identities.yaml]
requires: { nomad: ">=1.7" }
binding_rules:
  - Description: services
    AuthMethod: nomad-workloads
    BindType: service
    BindName: ${value.nomad_namespace}-${value.nomad_service}
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - expect_allocation: { job: web, status: running }
  - expect_token: { service: web, with: { service_identities: [default-web] } }
  - expect_access: { service: web, cannot: { register: web } }
  - expect_catalog: { service: web, instances: 0 }

  - save_binding_rule:
      Description: services
      AuthMethod: nomad-workloads
      BindType: service
      BindName: ${value.nomad_service}
  - replace: { job: web }
  - expect_catalog: { service: web, instances: 1 }
