about: Services and tasks log in to methods of their own, each with its own audience and no selector.
include: [setup/web.yaml]
requires: { nomad: ">=1.7" }
nomad:
  servers:
    service_identity: { aud: [services.consul.io], ttl: 1h }
    task_identity: { aud: [tasks.consul.io], ttl: 1h }
  clients: { service_auth_method: nomad-services }
policies: [{ Name: keys, Rules: 'key_prefix "default/" { policy = "read" }' }]
roles: [{ Name: tasks, Policies: [{ Name: keys }] }]
auth_methods:
  - Name: nomad-services
    Config:
      JWKSURL: $(nomad.jwks_url)
      BoundAudiences: [services.consul.io]
      ClaimMappings: { nomad_service: nomad_service }
  - { Name: nomad-tasks, Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [tasks.consul.io] } }
binding_rules:
  - { AuthMethod: nomad-services, BindType: service, BindName: "${value.nomad_service}" }
  - { AuthMethod: nomad-tasks, BindType: role, BindName: tasks }
steps:
  - note: The clients name only one of the two methods, so tasks go to the default, which does not exist.
    deploy: { job: web }
  - expect_login: { service: web, method: nomad-services }
  - expect_login: { task: server, method: nomad-workloads, refused: unknown-method }

  - configure_clients: { task_auth_method: nomad-tasks }
  - deploy: { job: web }
  - expect_login: { task: server, method: nomad-tasks }
  - expect_access: { task: server, can: { read_key: default/greeting }, cannot: { register: web } }
  - expect_access: { service: web, can: { register: web }, cannot: { read_key: default/greeting } }
