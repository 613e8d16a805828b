about: A job's own identity block replaces the servers' default, for better and for worse.
include: [setup/workload-identity.yaml]
jobs:
  usual: { services: [usual] }
  special:
    services: [{ name: special, identity: { aud: [mesh.example], ttl: 30m } }]
    tasks:
      agent: { identities: [{ name: consul_default, aud: [mesh.example], ttl: 30m }] }
steps:
  - deploy: {}
  - expect_login: { service: usual }
  - expect_login: { job: special, refused: wrong-audience }
  - expect_allocation: { job: special, status: failed }

  - note: A method for the job's audience alone turns the tables.
    update_auth_method: { config: { BoundAudiences: [mesh.example] } }
  - deploy: { job: special }
  - expect_token: { service: special, holds: own, with: { service_identities: [special] } }
  - expect_token: { task: agent, holds: own, with: { roles: [nomad-tasks-default] } }
  - replace: { job: usual }
  - expect_login: { service: usual, refused: wrong-audience }
