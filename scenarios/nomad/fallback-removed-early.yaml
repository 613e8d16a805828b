about: The fallback to the client's token goes before a job was redeployed, and that job's template stops following its key.
tags: [migration]
include: [setup/client-token.yaml, setup/method.yaml, setup/rules.yaml]
requires: { nomad: ">=2.0.4" }
nomad: { clients: { use_client_consul_token: true } }
keys: { default/greeting: hello }
jobs:
  web: { tasks: { server: { templates: ['{{ key "default/greeting" }}'] } } }
steps:
  - deploy: { job: web }
  - expect_token: { task: server, holds: agent }
  - configure_servers: { task_identity: { aud: [consul.io], ttl: 1h } }

  - note: The task keeps running, on a value that is no longer true.
    configure_clients: { use_client_consul_token: false }
  - put_keys: { default/greeting: goodbye }
  - expect_token: { task: server, holds: invalid }
  - expect_template: { task: server, refused: token-not-found, shows: hello }
  - expect_allocation: { job: web, status: running }

  - note: Its replacement does not start at all.
    replace: { job: web }
  - expect_allocation: { job: web, status: pending }

  - note: Redeploying with a consul block gives it an identity.
    deploy: { job: web, add_consul_block: true }
  - expect_template: { task: server, shows: goodbye }
  - expect_token: { task: server, holds: own }
