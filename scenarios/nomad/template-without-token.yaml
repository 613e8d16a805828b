about: From 1.10 a template without an identity sends no token, and its task waits as though the key were absent.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.10, <2.0.4" }
keys: { default/greeting: hello }
jobs:
  web: { tasks: { server: { templates: ['{{ key "default/greeting" }}'] } } }
steps:
  - deploy: { job: web }
  - expect_token: { task: server, holds: none }
  - expect_template: { task: server, refused: permission-denied }
  - expect_allocation: { job: web, status: pending }
  - deploy: { job: web, add_consul_block: true }
  - expect_template: { task: server, shows: hello }
  - expect_allocation: { job: web, status: running }
