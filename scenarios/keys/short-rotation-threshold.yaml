about: Automatic rotation is safe only while max-age ends before a new key signs, and max-age is never below 15 minutes.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { consul: "<1.18", nomad: ">=1.8.3" }
nomad: { servers: { root_key_rotation_threshold: 10m, root_key_gc_interval: 10s } }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K2, refused: bad-signature }

  - note: With a threshold of two hours, the cache has run out by each promotion.
    configure_servers: { root_key_rotation_threshold: 2h }
  - update_auth_method: {}
  - repeat:
      times: 3
      steps:
        - advance: { until: promotion }
        - stop: { job: web }
        - deploy: { job: web }
        - expect_login: { service: web }
