about: With oidc_issuer set, Consul can find the keys by discovery. The URL must then equal the issuer to the letter.
tags: [keys]
include: [setup/workload-identity.yaml]
steps:
  - update_auth_method: { config: { JWKSURL: null, OIDCDiscoveryURL: $(nomad.url) } }
    refused: { says: OIDC Discovery endpoint disabled }
  - configure_servers: { oidc_issuer: $(nomad.url) }
  - update_auth_method: { config: { JWKSURL: null, OIDCDiscoveryURL: $(nomad.url)/ } }
    refused: { says: issuer did not match }
  - update_auth_method: { config: { JWKSURL: null, OIDCDiscoveryURL: $(nomad.url) } }
  - login: { with: { service: web }, gets: { service_identities: [web] } }
  - login: { with: { service: web, claims: { iss: "https://nomad.example" } } }
    refused: wrong-issuer

  - note: The key cache behaves as it does with a JWKS URL.
    rotate_key: {}
  - { login: { with: { service: web } }, refused: bad-signature, requires: { consul: "<1.18" } }
  - advance: { by: 400h }
  - login: { with: { service: web }, gets: { service_identities: [web] } }
