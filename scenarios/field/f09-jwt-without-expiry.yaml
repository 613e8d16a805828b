about: An identity without a ttl has no exp, and Consul then gives it 210 seconds. A client restart takes running work down.
links: [https://github.com/hashicorp/nomad/issues/25898]
tags: [field]
include: [setup/workload-identity.yaml]
nomad: { release: 1.9.7, servers: { task_identity: { aud: [consul.io] } } }
jobs:
  web: { tasks: { server: { templates: ["{{ services }}"] } } }
steps:
  - deploy: { job: web }
  - advance: { by: 4m }
  - restart_clients: {}
  - expect_login: { task: server, refused: { kind: expired, status: 500 } }
  - expect_allocation: { job: web, status: failed }

  - note: With a ttl the client keeps the JWT fresh.
    configure_servers: { task_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: web }
  - advance: { by: 48h }
  - restart_clients: {}
  - expect_login: { task: server }
  - expect_allocation: { job: web, status: running }

  - note: Each restart of a 1.9 client also forgets a token.
    expect_leaks: { tokens: 2 }
