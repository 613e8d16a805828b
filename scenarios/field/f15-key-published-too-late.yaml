about: Before 1.8.3 a new key signs before any verifier has it, and an old one can go while its JWTs are alive.
links: [https://github.com/hashicorp/nomad/pull/23577, https://github.com/hashicorp/nomad/issues/19669]
tags: [field]
include: [setup/workload-identity.yaml]
nomad: { release: 1.7.7 }
steps:
  - login: { with: { name: long-lived, service: web, ttl: 2000h } }
  - note: This release takes no notice of a time to publish.
    rotate_key: { prepublish: 400h }
  - { login: { with: { service: web } }, refused: bad-signature, requires: { consul: "<1.18" } }
  - remove_key: { key: K1 }
  - update_auth_method: {}
  - { login: { jwt: long-lived }, refused: bad-signature }

  - note: From 1.8.3 the next key is out for half a period before it signs, and the old one stays past the change.
    upgrade: { to: 1.8.3 }
  - login: { with: { name: recent, service: web, ttl: 2000h } }
  - advance: { until: promotion }
  - expect_keys: { active: K3, served: [K2, K3] }
  - login: { with: { service: web }, gets: { service_identities: [web] } }
  - login: { jwt: recent, gets: { service_identities: [web] } }
