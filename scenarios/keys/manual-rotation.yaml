about: Rotating the root key by hand locks new workloads out until Consul drops its key cache.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { consul: "<1.18" }
jobs:
  web: { services: [web] }
  api: { services: [api] }
steps:
  - deploy: { job: web }
  - rotate_key: {}
  - deploy: { job: api }
  - expect_login: { service: api, key: K2, refused: bad-signature }
  - expect_token: { service: web, valid: true }
  - update_auth_method: {}
  - deploy: { job: api }
  - expect_catalog: { service: api, instances: 1 }
