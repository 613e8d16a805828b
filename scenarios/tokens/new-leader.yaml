about: Only the leader caches keys, so an election during an outage of Nomad's API ends logins, through any server.
tags: [tokens]
include: [setup/workload-identity.yaml]
consul:
  agents: { a: {}, b: {}, c: {} }
steps:
  - { login: { with: { name: web, service: web }, name: early }, agent: b }
  - fault: { kind: refuse }
  - { login: { jwt: web, gets: { service_identities: [web] } }, agent: c }
  - new_leader: {}
  - { login: { jwt: web }, agent: c, refused: keys-unavailable }
  - expect_token: { token: early, valid: true }
  - lift: {}
  - login: { jwt: web, gets: { service_identities: [web] } }
