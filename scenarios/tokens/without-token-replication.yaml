about: A secondary datacenter without token replication serves no login and keeps no local token.
tags: [tokens]
consul:
  agents: { primary: {}, secondary: { datacenter: dc2 } }
  token_replication: false
steps:
  - save_auth_method: { Name: near, Config: { JWKSURL: $(nomad.jwks_url) } }
    agent: secondary
    refused: replication-required
  - { create_token: { name: local, local: true }, agent: secondary, refused: replication-required }
  - create_token: { name: global, service_identities: [web] }
  - { expect_access: { token: global, can: { register: web }, cannot: { register: db } }, agent: secondary }
