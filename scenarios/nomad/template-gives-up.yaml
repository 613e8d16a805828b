about: A template that is refused retries for five minutes before its task is killed.
include: [setup/workload-identity.yaml]
keys: { secret/pin: "1234" }
jobs:
  web: { consul: {}, tasks: { server: { templates: ['{{ key "secret/pin" }}'] } } }
steps:
  - deploy: { job: web }
  - advance: { by: 5m }
  - expect_allocation: { job: web, status: pending }
  - advance: { by: 5s }
  - expect_allocation: { job: web, status: failed }
  - expect_template: { task: server, refused: permission-denied }

  - note: Within those five minutes, a wider policy is all that it takes.
    deploy: { job: web }
  - save_policy: { Name: tasks-default, Rules: 'key_prefix "secret/" { policy = "read" }' }
  - expect_allocation: { job: web, status: running }
