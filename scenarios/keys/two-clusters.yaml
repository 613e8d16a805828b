about: Two Nomad clusters have separate keyrings, so each needs its own method, and saving one empties the cache of both.
tags: [keys]
include: [setup/workload-identity.yaml]
nomad: { issuers: [staging] }
auth_methods:
  - { Name: staging, Config: { JWKSURL: $(staging.jwks_url), BoundAudiences: [consul.io] } }
binding_rules:
  - { AuthMethod: staging, BindType: service, BindName: staging }
steps:
  - mint: { name: foreign, issuer: staging, service: web }
  - { login: { jwt: foreign }, refused: bad-signature }
  - login: { jwt: foreign, method: staging, gets: { service_identities: [staging] } }

  - fault: { fake: staging, kind: refuse }
  - login: { jwt: foreign, method: staging }
  - update_auth_method: { name: nomad-workloads }
  - { login: { jwt: foreign, method: staging }, refused: keys-unavailable }
