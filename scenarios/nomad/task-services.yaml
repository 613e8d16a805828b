about: A task's own service gets a token of its own, and is registered only once the task's templates have rendered.
include: [setup/workload-identity.yaml]
jobs:
  api:
    consul: {}
    services: [{ name: api, port: http }]
    tasks:
      server:
        services: [{ name: api-admin, port: http }]
        templates: ['{{ key "default/ready" }}']
steps:
  - deploy: { job: api }
  - expect_login_tokens: { count: 3 }
  - expect_catalog: { service: api, instances: 1 }
  - expect_catalog: { service: api-admin, instances: 0 }
  - put_keys: { default/ready: "yes" }
  - expect_catalog: { service: api-admin, instances: 1 }
  - expect_access: { service: api-admin, can: { register: api-admin }, cannot: { register: api } }
  - stop: { job: api }
  - expect_login_tokens: { count: 0 }
