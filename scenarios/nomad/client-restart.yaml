about: A restarted client logs its workloads in again and leaks their old tokens, until 1.10.5 stores them.
include: [setup/workload-identity.yaml, setup/web.yaml]
steps:
  - deploy: { job: web }
  - restart_clients: {}
  - expect_allocation: { job: web, status: running, new: false }
  - expect_calls: { path: /acl/login, count: 2 }
    requires: { nomad: "<1.10.5" }
  - expect_leaks: { tokens: 2 }
    requires: { nomad: "<1.10.5" }
  - expect_calls: { path: /acl/login, count: 0 }
    requires: { nomad: ">=1.10.5" }
  - put_keys: { default/greeting: again }
  - expect_template: { task: server, shows: again }
  - expect_token: { task: server, holds: own, valid: true }
