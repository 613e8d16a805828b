about: The migration looks done, but templates live on the client's environment. One patch release later even anonymous queries fail.
links: [https://github.com/hashicorp/nomad/issues/28224, https://github.com/hashicorp/nomad/commit/1df27bdace]
tags: [field]
include: [setup/workload-identity.yaml]
nomad: { release: 2.0.3, clients: { token_in_environment: true } }
tokens: [{ name: anonymous, policies: [tasks-default] }]
jobs:
  web: { tasks: { server: { templates: ["{{ range services }}{{ .Name }}{{ end }}"] } } }
steps:
  - deploy: { job: web }
  - expect_template: { task: server, shows: consul }
  - expect_token: { task: server, holds: agent }

  - upgrade: { to: 2.0.4 }
  - expect_token: { task: server, holds: invalid }
  - expect_template: { task: server, refused: { kind: token-not-found, status: 403 } }
  - { request: { path: /v1/catalog/services, expect: { says: consul } }, as: none }

  - note: Either remedy works.
    configure_clients: { use_client_consul_token: true }
  - expect_template: { task: server, shows: consul }
  - configure_clients: { use_client_consul_token: false }
  - deploy: { job: web, add_consul_block: true }
  - expect_template: { task: server, shows: consul }
  - expect_token: { task: server, holds: own }
