about: A namespace without a role fails the whole allocation, and the logins that did succeed are undone.
include: [setup/workload-identity.yaml]
jobs:
  shop: { namespace: retail, consul: {}, services: [shop], tasks: { till: { templates: ["{{ services }}"] } } }
steps:
  - deploy: { job: shop }
  - expect_login: { service: shop }
  - expect_login: { task: till, refused: no-binding }
  - expect_calls: { path: /acl/logout, count: 1 }
  - expect_login_tokens: { count: 0 }
  - expect_catalog: { service: shop, instances: 0 }

  - save_role: { Name: nomad-tasks-retail, Policies: [{ Name: tasks-default }] }
  - deploy: { job: shop }
  - expect_catalog: { service: shop, instances: 1 }
