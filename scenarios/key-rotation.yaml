about: A year of key rotation at Nomad's defaults fails no login. One rotation by hand locks every new workload out.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.8.3" }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }

  - note: After 15 days the next key is served, but does not sign yet.
    advance: { until: prepublication }
  - expect_keys: { active: K1, prepublished: [K2], served: [K1, K2] }
  - replace: { job: web }
  - expect_login: { service: web, key: K1 }

  - note: The first key signs for 30 days and each later one for 15, so 24 promotions make 375 days.
    repeat:
      times: 24
      steps:
        - advance: { until: promotion }
        - replace: { job: web }
        - expect_login: { service: web }
  - expect_login: { service: web, key: K25 }

  - note: A key made by hand signs at once, while Consul may keep its cached set for another week.
    rotate_key: {}
  - replace: { job: web }
  - expect_login: { service: web, key: K26, refused: bad-signature }
    requires: { consul: "<1.18" }

  - note: Saving the auth method, even unchanged, empties that cache.
    update_auth_method: {}
  - deploy: { job: web }
  - expect_login: { service: web, key: K26 }
  - expect_catalog: { service: web, instances: 1 }
