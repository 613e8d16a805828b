about: Prepublishing for a few seconds does not help, because Consul does not look at the JWKS in between.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { consul: "<1.18", nomad: ">=1.8.3" }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - rotate_key: { prepublish: 3s }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K2, refused: bad-signature }
  - expect_requests: { count: 0 }

  - note: Save the method while the key waits, and a login then caches both.
    rotate_key: { prepublish: 1h }
  - update_auth_method: {}
  - deploy: { job: web }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K3 }
