about: Without identities a workload can do whatever the client's token can, and no more.
include: [setup/client-token.yaml]
requires: { nomad: "<1.10" }
keys: { web/port: "80", db/password: example }
jobs:
  web: { services: [{ name: web, port: http }], tasks: { server: { templates: ['{{ key "web/port" }}'] } } }
steps:
  - deploy: { job: web }
  - expect_calls: { path: /acl/login, count: 0 }
  - expect_template: { task: server, shows: "80" }
  - expect_token: { service: web, holds: agent }
  - expect_access: { task: server, can: { read_key: db/password }, cannot: { write_key: db/password } }
  - stop: { job: web }
  - expect_catalog: { service: web, instances: 0 }
