about: The keyring's whole cycle in half a minute, with jwks-sync following it.
tags: [time]
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.8.3" }
nomad:
  servers: { root_key_rotation_threshold: 20s, root_key_gc_threshold: 5s, root_key_gc_interval: 1s }
steps:
  - update_auth_method: { config: { JWKSURL: null, JWTValidationPubKeys: $(nomad.public_keys) } }
  - start_jwks_sync: { auth_method: nomad-workloads, every: 2s }
  - mint: { name: first, service: web }
  - advance: { by: 15s }
  - expect_keys: { active: K1, prepublished: [K2] }
  - advance: { by: 7s }
  - expect_keys: { active: K2, served: [K1, K2, K3] }
  - login: { with: { service: web }, gets: { service_identities: [web] } }
  - login: { jwt: first, gets: { service_identities: [web] } }
  - advance: { by: 6s }
  - expect_keys: { served: [K2, K3] }
  - { login: { jwt: first }, refused: bad-signature }
