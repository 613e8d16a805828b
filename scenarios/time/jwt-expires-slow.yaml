about: A JWT is refused once its time is up, while a client renews its own and so can still log in after a restart.
tags: [time, slow]
include: [setup/workload-identity.yaml]
nomad: { release: 1.9.7, servers: { service_identity: { aud: [consul.io], ttl: 20s } } }
jobs:
  web: { services: [web] }
steps:
  - update_auth_method: { config: { ClockSkewLeeway: -1 } }
  - deploy: { job: web }
  - mint: { name: kept, service: web, ttl: 20s }
  - wait: { for: 5s }
  - login: { jwt: kept, gets: { service_identities: [web] } }
  - wait: { for: 18s }
  - { login: { jwt: kept }, refused: expired }
  - restart_clients: {}
  - expect_login: { service: web }
  - expect_leaks: { tokens: 1 }
