about: Templates on two clients follow keys, prefixes and services as these change.
include: [setup/client-token.yaml]
requires: { nomad: "<2.0.4" }
nomad: { clients: { count: 2, token_in_environment: true } }
keys: { site/colour: red }
jobs:
  proxy:
    count: 2
    tasks:
      render: { templates: ['{{ ls "site" }} {{ keyOrDefault "banner" "" }} {{ service "api" }}'] }
  api: { services: [{ name: api, port: http }] }
steps:
  - deploy: { job: proxy }
  - expect_allocation: { job: proxy, status: running }
  - expect_template: { task: render, shows: red, empty: true }
  - put_keys: { site/shape: round, banner: sale }
  - expect_template: { task: render, shows: round }
  - expect_template: { task: render, shows: sale }
  - deploy: { job: api }
  - expect_template: { task: render, shows: api }
