about: Behind a proxy that drops Cache-Control, Consul fetches as soon as it meets a new key, and rotation just works.
tags: [keys]
include: [setup/workload-identity.yaml]
nomad: { servers: { jwks_max_age: 0s } }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - rotate_key: {}
  - replace: { job: web }
  - expect_login: { service: web, key: K2 }
  - expect_requests: { route: jwks.json, count: 1 }

  - note: With Nomad's shortest max-age it does not.
    configure_servers: { jwks_max_age: 15m }
  - update_auth_method: {}
  - replace: { job: web }
  - rotate_key: {}
  - replace: { job: web }
  - expect_login: { service: web, key: K3, refused: bad-signature }
    requires: { consul: "<1.18" }
