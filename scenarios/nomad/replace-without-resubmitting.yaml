about: Identities are written into a job when it is submitted, so replacing its allocations does not migrate it.
tags: [migration]
include: [setup/method.yaml, setup/rules.yaml]
requires: { nomad: ">=1.7" }
jobs:
  cache: { services: [{ name: redis, port: db }] }
steps:
  - deploy: { job: cache }
  - configure_servers: { service_identity: { aud: [consul.io], ttl: 1h } }
  - replace: { job: cache }
  - expect_allocation: { job: cache, new: true }
  - expect_token: { service: redis, holds: agent }

  - note: Resubmit first, then replace.
    deploy: { job: cache }
  - replace: { job: cache }
  - expect_token: { service: redis, holds: own }
  - expect_access: { service: redis, can: { register: redis }, cannot: { register: web } }
