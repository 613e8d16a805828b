about: Once max-age has run out, Consul still trusts the keys that it had, and fetches only for one that it has not.
tags: [time, slow]
include: [setup/workload-identity.yaml]
requires: { consul: "<1.18" }
nomad: { servers: { jwks_max_age: 45s }, issuers: [staging] }
auth_methods:
  - { Name: staging, Config: { JWKSURL: $(staging.jwks_url), BoundAudiences: [consul.io] } }
binding_rules:
  - { AuthMethod: staging, BindType: service, BindName: staging }
steps:
  - login: { with: { name: old, service: web } }
  - login: { method: staging, with: { issuer: staging, service: web } }
  - rotate_key: {}
  - rotate_key: { issuer: staging }
  - remove_key: { key: K1 }
  - mint: { name: new, service: web }
  - wait: { for: 5s }
  - { login: { jwt: new }, refused: bad-signature }

  - note: Consul fetches again from 30 s before the end, so after 15 s.
    fault: { kind: refuse }
  - wait: { for: 11s }
  - expect_requests: { count: 0 }
  - login: { jwt: old, gets: { service_identities: [web] } }
  - { login: { jwt: new }, refused: keys-unavailable }
  - lift: {}
  - login: { jwt: old, gets: { service_identities: [web] } }
  - expect_requests: { count: 0 }
  - login: { jwt: new, gets: { service_identities: [web] } }
  - expect_requests: { count: 1 }
  - { login: { jwt: old }, refused: bad-signature }

  - note: The other method's 15 days have not run out.
    login: { method: staging, with: { issuer: staging, service: web } }
    refused: bad-signature
