about: A job with only a service is updated in place when it is resubmitted, so it stays on the client's token.
tags: [migration]
include: [setup/method.yaml, setup/rules.yaml]
requires: { nomad: ">=1.7" }
jobs:
  cache: { services: [{ name: redis, port: db }] }
steps:
  - deploy: { job: cache }
  - configure_servers: { service_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: cache }
  - expect_allocation: { job: cache, new: false }
  - expect_calls: { path: /acl/login, count: 0 }
  - expect_token: { service: redis, holds: agent }
  - expect_access: { service: redis, can: { register: somebody-else } }
  - expect_leaks: { on_agent_token: [redis] }

  - note: Only a new allocation logs in.
    replace: { job: cache }
  - expect_token: { service: redis, holds: own }
  - expect_access: { service: redis, cannot: { register: somebody-else } }
