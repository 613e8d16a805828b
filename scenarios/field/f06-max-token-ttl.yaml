about: The method limits its tokens to a day. Nomad renews the JWT but never the token, so a working job breaks a day later.
links: [https://github.com/hashicorp/nomad/issues/24354, https://github.com/hashicorp/nomad/pull/24167]
tags: [field]
include: [setup/workload-identity.yaml]
keys: { default/greeting: hello }
jobs:
  web: { consul: {}, tasks: { server: { templates: ['{{ key "default/greeting" }}'] } } }
steps:
  - update_auth_method: { max_token_ttl: 24h }
  - deploy: { job: web }
  - advance: { by: 23h }
  - expect_template: { task: server, shows: hello }
  - advance: { by: 1h }
  - expect_template: { task: server, refused: token-not-found }
  - expect_calls: { path: /acl/login, count: 0 }

  - note: Take the limit away, and replace what runs.
    update_auth_method: { max_token_ttl: 0s }
  - replace: { job: web }
  - advance: { by: 8760h }
  - expect_template: { task: server, shows: hello }
