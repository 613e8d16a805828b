about: A token does the same by header, by -token and by CONSUL_HTTP_TOKEN.
tags: [tokens]
policies: [{ Name: reader, Rules: 'key_prefix "app/" { policy = "read" }' }]
roles: [{ Name: readers, Policies: [{ Name: reader }] }]
tokens:
  - { name: by-policy, policies: [reader] }
  - { name: by-role, roles: [readers], ttl: 1h }
keys: { app/colour: green }
steps:
  - { request: { path: "/v1/kv/app/colour?raw", expect: { says: green } }, as: by-policy }
  - request:
      path: /v1/kv/app/colour?raw
      headers: { Authorization: Bearer $(token.by-role.secret) }
      expect: { says: green }
  - { consul: { args: [kv, get, app/colour], token_by: flag, prints: green }, as: by-policy }
  - { consul: { args: [kv, get, app/colour], token_by: env, prints: green }, as: by-role }
  - { consul: { args: [kv, get, app/colour] }, as: none, refused: { status: 403 } }

  - note: A clone expires with its original.
    clone_token: { from: by-role, name: copy }
  - advance: { by: 1h }
  - { consul: { args: [kv, get, app/colour], token_by: flag }, as: copy, refused: { status: 403 } }
