about: The servers sign for one audience and the method expects another.
include: [setup/workload-identity.yaml]
nomad: { servers: { service_identity: { aud: [consul], ttl: 1h } } }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - expect_login: { service: web, refused: { kind: wrong-audience, status: 500 } }

  - note: The audience is written into the job, so it has to be submitted again.
    configure_servers: { service_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: web }
  - expect_login: { service: web }
