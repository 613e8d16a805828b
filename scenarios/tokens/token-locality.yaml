about: A local token works only where it was made. A global one works everywhere, but only the primary can make it.
tags: [tokens]
include: [setup/workload-identity.yaml]
consul:
  agents: { primary: {}, secondary: { datacenter: dc2 } }
  config: { performance: { rpc_hold_timeout: 50ms } }
steps:
  - note: Methods are not replicated, and a secondary's own can only be local.
    login: { with: { name: web, service: web } }
    agent: secondary
    refused: unknown-method
  - save_auth_method: { Name: near, TokenLocality: global, Config: { JWKSURL: $(nomad.jwks_url) } }
    agent: secondary
    refused: { says: primary datacenter }
  - save_auth_method: { Name: near, Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [consul.io] } }
    agent: secondary
  - { save_binding_rule: { AuthMethod: near, BindType: service, BindName: web }, agent: secondary }
  - { login: { jwt: web, method: near, name: local, gets: { local: true } }, agent: secondary }
  - { expect_token: { token: local, valid: false }, agent: primary }

  - update_auth_method: { token_locality: global }
  - { login: { jwt: web, datacenter: dc1, name: global, gets: { local: false } }, agent: secondary }
  - { expect_token: { token: global, valid: true }, agent: secondary }

  - note: With the primary down, both tokens go on working, and only the local method makes more.
    stop_agent: { name: primary }
  - { expect_access: { token: global, can: { register: web } }, agent: secondary }
  - { expect_access: { token: local, can: { register: web } }, agent: secondary }
  - { login: { jwt: web, method: near, gets: { local: true } }, agent: secondary }
  - { login: { jwt: web, datacenter: dc1 }, agent: secondary, refused: no-servers }
