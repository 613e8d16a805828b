about: A key that signed for a running allocation is neither collected nor removed without force.
tags: [keys]
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.9.5, <1.11" }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - rotate_key: { full: true }
  - remove_key: { key: K1 }
    refused: { says: root key in use }
  - stop: { job: web }
  - remove_key: { key: K1 }
  - expect_keys: { active: K2, served: [K2] }
