about: One of three Nomad servers lags behind a rotation. jwks-sync takes the union, so no key is lost to it.
tags: [keys]
include: [setup/workload-identity.yaml]
nomad: { servers: { count: 3 } }
steps:
  - mint: { name: old, service: web, ttl: 24h }
  - skew_server: { server: 3, keys: frozen }
  - rotate_key: {}
  - remove_key: { key: K1 }
  - route_jwks: { server: 3 }
  - { login: { with: { service: web } }, refused: bad-signature }

  - update_auth_method: { config: { JWKSURL: null, JWTValidationPubKeys: $(nomad.public_keys) } }
  - start_jwks_sync: { auth_method: nomad-workloads }
  - login: { with: { service: web }, gets: { service_identities: [web] } }
  - login: { jwt: old, gets: { service_identities: [web] } }

  - note: While that server cannot be asked, its key stays. Once all three have retired it, it goes.
    fault: { fake: nomad-3, kind: malformed }
  - skew_server: { server: 3 }
  - advance: { by: 5m }
  - login: { jwt: old, gets: { service_identities: [web] } }
  - lift: { fake: nomad-3 }
  - advance: { by: 1m }
  - { login: { jwt: old }, refused: bad-signature }
