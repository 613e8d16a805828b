about: A management token in the servers' configuration counts as the bootstrap, so the API refuses another.
tags: [tokens]
steps:
  - expect_token: { token: management, with: { policies: [global-management] } }
  - bootstrap: {}
    refused: { status: 403, says: ACL bootstrap no longer allowed }
