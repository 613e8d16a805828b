about: Identities are switched on before Consul has the auth method, and every new allocation fails.
include: [setup/identities.yaml]
requires: { nomad: ">=1.7" }
jobs:
  web: { services: [web] }
steps:
  - deploy: { job: web }
  - expect_login: { service: web, refused: { kind: unknown-method, status: 403 } }
  - expect_allocation: { job: web, status: failed }

  - note: The method alone is not enough. With no rule, the refusal says even less.
    save_auth_method:
      Name: nomad-workloads
      Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [consul.io], ClaimMappings: { nomad_service: name } }
  - deploy: { job: web }
  - expect_login: { service: web, refused: { kind: no-binding, status: 403 } }

  - save_binding_rule: { AuthMethod: nomad-workloads, BindType: service, BindName: "${value.name}" }
  - deploy: { job: web }
  - expect_catalog: { service: web, instances: 1 }
