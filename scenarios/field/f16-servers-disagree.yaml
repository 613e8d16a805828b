about: Followers lack the RSA half of a new key and publish another under its id, so logins fail by whom Consul happened to ask.
links: [https://github.com/hashicorp/nomad/issues/19340, https://github.com/hashicorp/nomad/commit/f1be76b8b8]
tags: [field]
include: [setup/workload-identity.yaml]
nomad: { release: 1.7.0, servers: { count: 3 } }
jobs:
  web: { services: [web] }
steps:
  - skew_server: { server: 2, keys: ed25519 }
  - rotate_key: {}

  - route_jwks: { server: 1 }
  - update_auth_method: {}
  - deploy: { job: web }
  - expect_login: { service: web, key: K2 }

  - route_jwks: { server: 2 }
  - update_auth_method: {}
  - replace: { job: web }
  - expect_login: { service: web, key: K2, refused: bad-signature }

  - note: From 1.7.1 whole keys are replicated. Rotate once more, so that the key that signs is one of those.
    upgrade: { to: 1.7.1 }
  - skew_server: { server: 2 }
  - rotate_key: {}
  - update_auth_method: {}
  - deploy: { job: web }
  - expect_login: { service: web, key: K3 }
