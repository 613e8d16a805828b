about: Where Consul cannot reach Nomad, static keys and a hosted copy both go stale. jwks-sync keeps either current.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.8.3" }
jobs:
  web: { services: [web] }
steps:
  - note: Static keys take the place of the URL. They work until the key that signs changes.
    update_auth_method: { config: { JWTValidationPubKeys: $(nomad.public_keys) } }
    refused: { says: exactly one of }
  - update_auth_method: { config: { JWKSURL: null, JWTValidationPubKeys: $(nomad.public_keys) } }
  - deploy: { job: web }
  - expect_login: { service: web, key: K1 }
  - expect_requests: { count: 0 }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K2, refused: bad-signature }

  - note: jwks-sync keeps the list current, across a rotation and across an outage.
    start_jwks_sync: { auth_method: nomad-workloads, every: 1h }
  - advance: { until: promotion }
  - deploy: { job: web }
  - expect_login: { service: web, key: K3 }
  - advance: { by: 24h }
  - fault: { kind: refuse }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K4 }
  - lift: {}
  - stop_jwks_sync: {}

  - note: A copy of the JWKS on a web host goes stale in the same way.
    copy_jwks: {}
  - update_auth_method: { config: { JWTValidationPubKeys: null, JWKSURL: $(copy.jwks_url) } }
  - replace: { job: web }
  - expect_login: { service: web, key: K4 }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K5, refused: bad-signature }

  - note: jwks-sync leaves a method with a URL alone. As a relay it is the hosted copy, kept current.
    start_jwks_sync: { auth_method: nomad-workloads }
    refused: { says: takes its keys from JWKSURL }
  - start_jwks_sync: { every: 1h }
  - update_auth_method: { config: { JWKSURL: $(relay.jwks_url), JWKSCACert: $(ca.pem) } }
  - advance: { until: promotion }
  - deploy: { job: web }
  - expect_login: { service: web, key: K6 }
  - advance: { by: 24h }
  - fault: { status: 500, for: 360h }
  - advance: { until: promotion }
  - replace: { job: web }
  - expect_login: { service: web, key: K7 }
