about: On 1.7 the tasks of a group all use the token of the last login, and the other tokens leak.
include: [setup/workload-identity.yaml]
requires: { nomad: "1.7" }
keys: { default/greeting: hello }
jobs:
  pair:
    tasks:
      first: { templates: ['{{ key "default/greeting" }}'] }
      second: { templates: ['{{ ls "default" }}'] }
steps:
  - deploy: { job: pair }
  - expect_login_tokens: { count: 2 }
  - expect_token: { task: first, holds: other }
  - expect_token: { task: second, holds: own }
  - stop: { job: pair }
  - expect_leaks: { tokens: 1 }
