about: Under MaxTokenTTL the tokens vanish, Nomad never logs in again, and the job runs on with stale data.
tags: [time]
include: [setup/workload-identity.yaml, setup/web.yaml]
requires: { nomad: ">=1.9.1" }
steps:
  - update_auth_method: { max_token_ttl: 1m }
  - deploy: { job: web }
  - advance: { by: 30s }
  - expect_token: { task: server, valid: true }

  - advance: { by: 31s }
  - expect_calls: { path: /acl/login, count: 0 }
  - expect_token: { task: server, valid: false }
  - expect_login_tokens: { count: 0 }
  - put_keys: { default/greeting: goodbye }
  - expect_template: { task: server, refused: token-not-found }
  - expect_allocation: { job: web, status: running }

  - stop: { job: web }
  - expect_calls: { path: /acl/logout, refused: token-not-found, count: 2 }
  - { expect_leaks: { services: [web] }, requires: { consul: "<1.15" } }
