about: A service's token registers its sidecar and gets its certificate, and no other's. Nomad's servers write the mesh's entries.
tags: [tokens]
include: [setup/workload-identity.yaml]
consul: { config: { connect: { enabled: true } } }
policies: [{ Name: operator, Rules: 'operator = "write"' }]
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - { register_service: { name: web, sidecar: true }, as: { service: web } }
  - expect_catalog: { service: web-sidecar-proxy, instances: 1 }
  - { register_service: { name: db, sidecar: true }, as: { service: web }, refused: permission-denied }
  - expect_access: { service: web, can: { get_certificate: web }, cannot: { get_certificate: db } }

  - note: Service write covers a service's own defaults.
    request: { method: PUT, path: /v1/config, body: { Kind: service-defaults, Name: db, Protocol: http } }
    as: nomad-server
  - request: { path: /v1/config/service-defaults/db, expect: { json: { /Protocol: http } } }
  - request: { method: PUT, path: /v1/config, body: { Kind: service-defaults, Name: db, Protocol: tcp } }
    as: { service: web }
    refused: permission-denied

  - note: A gateway takes mesh write, which Consul 1.8 accepts in a policy and ignores. There it takes operator write.
    request: &gateway
      method: PUT
      path: /v1/config
      body: { Kind: ingress-gateway, Name: edge, Listeners: [{ Port: 8080, Protocol: tcp, Services: [{ Name: web }] }] }
    as: nomad-server
    refused: permission-denied
    requires: { consul: "1.8" }
  - { create_token: { name: nomad-server, policies: [least-for-nomad-server, operator] }, requires: { consul: "<1.11" } }
  - { request: *gateway, as: nomad-server }
  - request: { path: /v1/config/ingress-gateway/edge, expect: { json: { /Listeners/0/Port: 8080 } } }
