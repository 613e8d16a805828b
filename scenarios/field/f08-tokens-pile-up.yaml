about: Each restart of a client logs every identity in again and forgets the old token. From 1.10.5 it keeps them.
links: [https://github.com/hashicorp/nomad/issues/20184, https://github.com/hashicorp/nomad/commit/2944a34b58]
tags: [field]
include: [setup/workload-identity.yaml, setup/web.yaml]
nomad: { release: 1.7.6 }
steps:
  - deploy: { job: web }
  - expect_login_tokens: { count: 2 }
  - repeat: { times: 3, steps: [restart_clients: {}] }
  - expect_login_tokens: { count: 8 }

  - note: The upgrade is one last restart of that kind.
    upgrade: { to: 1.10.5 }
  - repeat: { times: 3, steps: [restart_clients: {}] }
  - expect_calls: { path: /acl/login, count: 0 }
  - expect_login_tokens: { count: 10 }

  - note: What has piled up has to be deleted by hand.
    stop: { job: web }
  - expect_leaks: { tokens: 8 }
