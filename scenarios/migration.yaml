about: A Nomad cluster moves from its clients' Consul token to workload identity, with no outage.
tags: [migration]
include: [setup/client-token.yaml]
requires: { nomad: ">=1.7" }

nomad:
  clients:
    # Templates without an identity need this fallback from 2.0.4, and the variable from 1.10 to 2.0.3.
    use_client_consul_token: true
    token_in_environment: true

keys:
  shop/greeting: hello
  billing/rate: "21"

jobs:
  storefront:
    namespace: shop
    services: [{ name: web, port: http }]
    tasks:
      nginx: { templates: ['{{ key "shop/greeting" }}'] }
  invoices:
    namespace: billing
    services: [{ name: api, port: http }]
    tasks:
      worker: { templates: ['{{ key "billing/rate" }}'] }

steps:
  - note: Before. Everything uses the client's token, so one job can read another's keys.
    deploy: {}
  - expect_token: { service: web, holds: agent }
  - expect_token: { task: nginx, holds: agent }
  - expect_access: { task: nginx, can: { read_key: billing/rate } }

  - note: Consul learns to trust Nomad's signatures, and what to give each workload.
    save_auth_method:
      Name: nomad-workloads
      Type: jwt
      Config:
        JWKSURL: $(nomad.jwks_url)
        JWTSupportedAlgs: [RS256]
        BoundAudiences: [consul.io]
        ClaimMappings:
          nomad_namespace: nomad_namespace
          nomad_job_id: nomad_job_id
          nomad_task: nomad_task
          nomad_service: nomad_service
  - save_binding_rule:
      AuthMethod: nomad-workloads
      Selector: '"nomad_service" in value'
      BindType: service
      BindName: ${value.nomad_service}
  - save_binding_rule:
      AuthMethod: nomad-workloads
      Selector: '"nomad_service" not in value'
      BindType: role
      BindName: nomad-tasks-${value.nomad_namespace}
  - save_policy: { Name: shop-keys, Rules: 'key_prefix "shop/" { policy = "read" }' }
  - save_policy: { Name: billing-keys, Rules: 'key_prefix "billing/" { policy = "read" }' }
  - save_role: { Name: nomad-tasks-shop, Policies: [{ Name: shop-keys }] }
  - save_role: { Name: nomad-tasks-billing, Policies: [{ Name: billing-keys }] }

  - note: The servers start giving out identities. Running allocations go on working, on the old token.
    configure_servers:
      service_identity: { aud: [consul.io], ttl: 1h }
      task_identity: { aud: [consul.io], ttl: 1h }
  - put_keys: { shop/greeting: welcome }
  - expect_template: { task: nginx, shows: welcome }
  - expect_token: { task: nginx, holds: agent }
  - expect_catalog: { service: web, instances: 1 }

  - note: Redeploy. Each service and task logs in, and gets only what is its own.
    deploy: { add_consul_block: true }
  - expect_token: { service: web, holds: own, with: { service_identities: [web], roles: [] } }
  - expect_token: { service: api, holds: own, with: { service_identities: [api], roles: [] } }
  - expect_token: { task: nginx, holds: own, with: { service_identities: [], roles: [nomad-tasks-shop] } }
  - expect_token: { task: worker, holds: own, with: { service_identities: [], roles: [nomad-tasks-billing] } }
  - expect_catalog: { service: api, instances: 1 }
  - expect_access: { service: web, can: { register: web }, cannot: { register: api } }
  - expect_access: { task: nginx, can: { read_key: shop/greeting }, cannot: { read_key: billing/rate } }

  - note: Nothing needs the fallback any more, so it goes.
    configure_clients: { use_client_consul_token: false }
    requires: { nomad: ">=2.0.4" }
  - expect_template: { task: worker, shows: "21" }

  - note: Stop everything. No login token and no service is left.
    stop: {}
  - expect_login_tokens: { count: 0 }
  - expect_catalog: { service: web, instances: 0 }
  - expect_catalog: { service: api, instances: 0 }
