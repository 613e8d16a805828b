about: The first management token comes from the API, exactly once.
tags: [tokens]
consul: { bootstrap: api }
steps:
  - { create_token: { name: early }, as: none, refused: permission-denied }
  - bootstrap: {}
  - expect_token: { token: management, with: { policies: [global-management] } }
  - create_token: { name: web, service_identities: [web] }
  - bootstrap: {}
    refused: { status: 403, says: ACL bootstrap no longer allowed }
