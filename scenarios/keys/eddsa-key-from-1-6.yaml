about: A key made by Nomad 1.6 goes on signing with EdDSA after the upgrade. Consul 1.8 takes it, though the method says RS256.
tags: [keys, upgrade]
include: [setup/identities.yaml]
requires: { consul: "1.8" }
nomad: { release: 1.6.3 }
jobs:
  web: { services: [web] }
steps:
  - request: { to: nomad, path: /.well-known/jwks.json, expect: { status: 404 } }
  - upgrade: { to: 1.7.7 }
  - request: { to: nomad, path: /.well-known/jwks.json, expect: { json: { /keys/0/alg: EdDSA } } }
  - save_auth_method:
      Name: nomad-workloads
      Config: { JWKSURL: $(nomad.jwks_url), JWTSupportedAlgs: [RS256], BoundAudiences: [consul.io] }
  - save_binding_rule: { AuthMethod: nomad-workloads, BindType: service, BindName: web }
  - deploy: { job: web }
  - expect_login: { service: web, key: K1 }

  - note: The first rotation makes an RSA key.
    rotate_key: {}
  - remove_key: { key: K1 }
  - request: { to: nomad, path: /.well-known/jwks.json, expect: { json: { /keys/0/alg: RS256 } } }
