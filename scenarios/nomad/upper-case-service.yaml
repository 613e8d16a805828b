about: A service named MyApp logs in as myapp, cannot register itself, and still counts as running.
include: [setup/workload-identity.yaml]
jobs:
  loud: { services: [MyApp] }
  quiet: { services: [my-other-app] }
steps:
  # One after the other: on 1.7 a refused registration ends the sync, and can keep another service waiting for long.
  - deploy: { job: quiet }
  - deploy: { job: loud }
  - expect_token: { service: MyApp, with: { service_identities: [myapp] } }
  - expect_calls: { path: /agent/service/register, with: own, refused: permission-denied }
  - expect_allocation: { job: loud, status: running }
  - expect_catalog: { service: MyApp, instances: 0 }
  - expect_catalog: { service: my-other-app, instances: 1 }
