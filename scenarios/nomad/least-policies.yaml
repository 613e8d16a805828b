about: The least that Nomad's servers and clients need from Consul, and what breaks without each rule.
include: [setup/workload-identity.yaml]
requires: { nomad: ">=1.9.1" }
# Nomad's documentation asks for more: node write for both, and acl and mesh write for servers. No call that Nomad
# makes here needs them. The scenario `mesh` shows what mesh write is for.
policies:
  - { Name: read-agent, Rules: 'agent_prefix "" { policy = "read" }' }
  - { Name: read-nodes, Rules: 'node_prefix "" { policy = "read" }' }
  - { Name: read-services, Rules: 'service_prefix "" { policy = "read" }' }
  - { Name: write-services, Rules: 'service_prefix "" { policy = "write" }' }
  - { Name: be-server, Rules: 'service "nomad" { policy = "write" }' }
  - { Name: be-client, Rules: 'service "nomad-client" { policy = "write" }' }
tokens:
  - { name: least-server, policies: [read-agent, read-nodes, be-server] }
  - { name: least-client, policies: [read-agent, read-nodes, write-services] }
  - { name: server-without-service, policies: [read-agent, read-nodes] }
  - { name: client-without-agent, policies: [read-nodes, write-services] }
  - { name: client-without-nodes, policies: [read-agent, write-services] }
  - { name: client-without-write, policies: [read-agent, read-nodes, read-services, be-client] }
nomad: { servers: { token: least-server }, clients: { token: least-client } }
jobs:
  web: { services: [{ name: web, port: http }] }
steps:
  - note: With the least policies, nothing is refused.
    deploy: { job: web }
  - expect_calls: { refused: {}, count: 0 }
  - expect_catalog: { service: nomad, instances: 3 }
  - expect_catalog: { service: nomad-client, instances: 1 }
  - stop: { job: web }
  - expect_catalog: { service: web, instances: 0 }

  - note: Without service write, a server cannot announce itself.
    configure_servers: { token: server-without-service }
  - expect_calls: { path: /agent/service/register, refused: permission-denied }
  - expect_catalog: { service: nomad, instances: 0 }
  - configure_servers: { token: least-server }

  - note: Without node read, a client sees no server in the catalog, and so cannot find one to join.
    expect_access: { token: client-without-nodes, cannot: { discover: nomad } }
  - expect_access: { token: least-client, can: { discover: nomad } }

  - note: Without agent read, a client does not learn that Consul is there, and gets no job that has a service.
    configure_clients: { token: client-without-agent }
  - expect_calls: { path: /agent/self, refused: permission-denied }
  - deploy: { job: web }
  - expect_allocation: { job: web, status: unplaced }

  - note: Without write on every service, a client cannot deregister what its workloads registered.
    configure_clients: { token: client-without-write }
  - expect_catalog: { service: web, instances: 1 }
  - stop: { job: web }
  - expect_calls: { path: /agent/service/deregister, refused: permission-denied }
  - expect_leaks: { services: [web] }
