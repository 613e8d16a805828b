about: Login tokens are local, and Consul strips a local token from a request that it forwards, so remote upstreams vanish.
links: [https://github.com/hashicorp/consul/issues/21863, https://github.com/hashicorp/nomad/pull/24275]
tags: [field]
include: [setup/workload-identity.yaml]
consul:
  agents: { here: {}, there: { datacenter: dc2 } }
jobs:
  web: { services: [web] }
steps:
  - { register_service: { name: near-db }, agent: here }
  - { register_service: { name: far-db }, agent: there }
  - deploy: { job: web }
  - expect_access: { service: web, can: { discover: near-db } }
  - expect_access: { service: web, datacenter: dc2, cannot: { discover: far-db } }

  - update_auth_method: { token_locality: global }
  - replace: { job: web }
  - { expect_token: { service: web, with: { local: false } }, agent: there }
  - expect_access: { service: web, datacenter: dc2, can: { discover: far-db } }
