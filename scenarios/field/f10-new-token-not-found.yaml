about: An agent asks a follower that lacks a brand-new token, and remembers "not found" after the follower has caught up.
links: [https://github.com/hashicorp/nomad/commit/df67e74615, https://github.com/hashicorp/consul/issues/15157]
tags: [field]
include: [setup/workload-identity.yaml]
consul:
  agents: { a: {}, b: {}, c: {}, edge: { role: client } }
nomad: { release: 1.8.1, clients: { consul_agent: edge } }
jobs:
  idle: {}
  early: { services: [early] }
  patient: { services: [patient] }
steps:
  - deploy: { job: idle }
  - lag_follower: {}
  - deploy: { job: early }
  - expect_login: { service: early }
  - expect_calls: { path: /agent/service/register, with: own, refused: token-not-found }

  - note: The follower has the token now, but the agent keeps its answer for token_ttl.
    end_lag: {}
  - { request: { path: "/v1/acl/token/self?stale", expect: { status: 200 } }, as: { service: early }, agent: edge }
  - { register_service: { name: early }, as: { service: early }, agent: edge, refused: token-not-found }
  - stop: { job: early }

  - note: From 1.8.2 Nomad polls that uncached endpoint before it uses a token.
    upgrade: { to: 1.8.2 }
  - lag_follower: { for: 500ms }
  - deploy: { job: patient }
  - expect_calls: { path: /agent/service/register, refused: {}, count: 0 }
  - expect_catalog: { service: patient, instances: 1 }
