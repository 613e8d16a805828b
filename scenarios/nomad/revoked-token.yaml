about: A template whose token is deleted gets one more change through its held query, and then goes stale.
include: [setup/workload-identity.yaml, setup/web.yaml]
steps:
  - deploy: { job: web }
  - revoke: { task: server }
  - put_keys: { default/greeting: second }
  - put_keys: { default/greeting: third }
  - expect_template: { task: server, refused: token-not-found, shows: second }
  - note: Nomad never logs in again, and reports nothing.
    expect_allocation: { job: web, status: running }
  - expect_calls: { path: /acl/login, count: 0 }
