about: Templates that lived on the client's CONSUL_HTTP_TOKEN get an invalid token from 2.0.4, unless the fallback is on.
tags: [migration, upgrade]
include: [setup/client-token.yaml, setup/method.yaml, setup/rules.yaml]
nomad: { release: 2.0.3, clients: { token_in_environment: true } }
keys: { default/greeting: hello }
jobs:
  web: { tasks: { server: { templates: ['{{ key "default/greeting" }}'] } } }
steps:
  - deploy: { job: web }
  - expect_token: { task: server, holds: agent }

  - upgrade: { to: 2.0.4 }
  - put_keys: { default/greeting: goodbye }
  - expect_token: { task: server, holds: invalid }
  - expect_template: { task: server, refused: token-not-found, shows: hello }

  - note: The fallback buys time.
    configure_clients: { use_client_consul_token: true }
  - expect_template: { task: server, shows: goodbye }

  - note: An identity ends the need for it.
    configure_servers: { task_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: web, add_consul_block: true }
  - configure_clients: { use_client_consul_token: false }
  - expect_token: { task: server, holds: own, valid: true }
