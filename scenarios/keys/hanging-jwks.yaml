about: Consul waits for a JWKS without any deadline. Cached keys go on working, and every miss waits with it.
tags: [keys]
include: [setup/workload-identity.yaml]
nomad: { servers: { jwks_max_age: 0s } }
steps:
  - login: { with: { name: old, service: web } }
  - rotate_key: {}
  - mint: { name: new, service: web }
  - fault: { kind: hang }
  - { login: { jwt: new }, timeout: 300ms, refused: timeout }
  - expect_requests: { count: 1 }
  - login: { jwt: old, gets: { service_identities: [web] } }
  - lift: {}
  - login: { jwt: new, gets: { service_identities: [web] } }
