about: A request without a token is anonymous and sees empty lists. One with a wrong token is refused outright.
tags: [tokens]
steps:
  - register_service: { name: web }
  - expect_access: { token: none, cannot: { discover: web } }
  - { expect_catalog: { service: web, instances: 0 }, as: none }
  - { request: { path: /v1/health/service/web }, as: unknown, refused: token-not-found }

  - note: The anonymous token can be given policies, but not deleted.
    create_token:
      name: anonymous
      rules: |
        service "web" { policy = "read" }
        node_prefix "" { policy = "read" }
  - expect_access: { token: none, can: { discover: web }, cannot: { register: web } }
  - { delete: { token: anonymous }, refused: { says: anonymous token } }

  - note: A default token takes its place, even one that does not exist.
    set_agent_token: { slot: default, token: unknown }
  - { request: { path: /v1/health/service/web }, as: none, refused: token-not-found }
