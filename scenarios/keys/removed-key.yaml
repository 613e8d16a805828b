about: Consul goes on trusting a key that Nomad has removed, until the method is saved again. Tokens outlive both.
tags: [keys]
include: [setup/workload-identity.yaml]
steps:
  - login: { with: { name: stolen, service: web }, name: early }
  - rotate_key: {}
  - remove_key: { key: K2 }
    refused: { says: active root key cannot be deleted }
  - remove_key: { key: K1 }
  - expect_keys: { served: [K2] }
  - login: { jwt: stolen, gets: { service_identities: [web] } }

  - update_auth_method: {}
  - login: { jwt: stolen }
    refused: bad-signature
  - expect_token: { token: early, valid: true }
