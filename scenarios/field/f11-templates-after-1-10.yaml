about: A template that read with the client's token reads as anonymous after the upgrade to 1.10, and never renders.
links: [https://github.com/hashicorp/nomad/issues/26283, https://github.com/hashicorp/nomad/commit/c53ba3e7d1]
tags: [field]
include: [setup/client-token.yaml, setup/method.yaml, setup/rules.yaml]
nomad: { release: 1.9.5 }
keys: { default/motd: hello }
jobs:
  web: { tasks: { server: { templates: ['{{ key "default/motd" }}'] } } }
steps:
  - deploy: { job: web }
  - expect_template: { task: server, shows: hello }
  - upgrade: { to: 1.10.3 }
  - replace: { job: web }
  - expect_token: { task: server, holds: none }
  - expect_allocation: { job: web, status: pending }

  - note: A default identity is not enough any more. The job also needs a consul block.
    configure_servers: { task_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: web }
  - expect_template: { task: server, refused: permission-denied }
  - deploy: { job: web, add_consul_block: true }
  - expect_template: { task: server, shows: hello }
