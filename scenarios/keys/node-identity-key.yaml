about: Forcing out the key behind a client's node identity takes the client down, and its allocations are replaced.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.11" }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - rotate_key: {}
  - update_auth_method: {}
  - replace: { job: web }

  - note: No allocation needs K1 any more, but the client itself does.
    remove_key: { key: K1 }
    refused: { says: root key in use }
  - remove_key: { key: K1, force: true }
  - advance: { by: 35s }
  - expect_allocation: { job: web, status: running, new: true }
  - expect_catalog: { service: web, instances: 1 }

  - note: After a day the client has renewed its identity, and the old key can go in peace.
    rotate_key: {}
  - update_auth_method: {}
  - replace: { job: web }
  - advance: { by: 24h }
  - remove_key: { key: K2 }
  - advance: { by: 35s }
  - expect_allocation: { job: web, new: false }
