about: A workload of each kind presents its JWT. There is no auth method, and Nomad tries every login all the same.
nomad:
  servers:
    oidc_issuer: https://nomad.example.com/east
    service_identity: { aud: [consul.io], ttl: 1h }
    task_identity: { aud: [consul.io, second], ttl: 30m }
jobs:
  kinds:
    namespace: shop
    consul: { namespace: team }
    services:
      - { name: web, port: http }
      - NoPort
      - { name: "${NOMAD_JOB_NAME}-late", port: http }
      - { name: "${JOB}-${TASKGROUP}-early", identity: { aud: [own] } }
    tasks:
      reader: { templates: ["{{ services }}"], services: [{ name: admin, port: http }] }
      named: { identities: [{ name: consul_default, aud: [named], ttl: 5m }] }
  nightly: { type: periodic, consul: {}, services: [nightly], tasks: { run: { templates: ["{{ services }}"] } } }
  order: { type: dispatched, consul: {}, services: [order], tasks: { run: { templates: ["{{ services }}"] } } }
steps:
  - deploy: {}
  - expect_login: { job: kinds, refused: unknown-method }
