about: A month of scheduled rotation goes well. Then an operator rotates the root key by hand, and deploys.
include: [setup/workload-identity.yaml]
jobs:
  storefront: { services: [web] }
  invoices: { services: [api] }
steps:
  - deploy: { job: storefront }
  - advance: { by: 730h }
  - replace: { job: storefront }
  - rotate_key: {}
  - deploy: { job: invoices }
  - expect_login: { service: api }
