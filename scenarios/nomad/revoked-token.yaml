about: A template whose token is deleted goes stale, while its allocation runs on.
include: [setup/workload-identity.yaml, setup/web.yaml]
steps:
  - deploy: { job: web }
  - revoke: { task: server }
  - note: Real Nomad still gets this change, through the query that it holds open. The simulation does not.
    put_keys: { default/greeting: second }
  - put_keys: { default/greeting: third }
  - expect_template: { task: server, refused: token-not-found }
  - note: Nomad never logs in again, and reports nothing.
    expect_allocation: { job: web, status: running }
  - expect_calls: { path: /acl/login, count: 0 }
