about: A service named with a run-time variable logs in, and is then registered with the client's token after all.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.9" }
jobs:
  late: { services: ["${NOMAD_JOB_NAME}-api"] }
  early: { services: ["${JOB}-api"] }
steps:
  - deploy: {}
  - expect_login: { service: late-api }
  - expect_token: { service: late-api, holds: agent }
  - expect_leaks: { on_agent_token: [late-api] }

  - note: A variable that is filled in at submission does no harm.
    expect_token: { service: early-api, holds: own }
  - expect_access: { service: early-api, cannot: { register: late-api } }
