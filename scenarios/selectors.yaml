about: Two binding rules split services from tasks. Small changes to them grant too much, or lock everybody out.
tags: [selectors]
include: [setup/workload-identity.yaml]

roles: [{ Name: admin }]
jobs:
  shop:
    services: [{ name: web }]
    tasks: { nginx: { consul: {}, templates: ['{{ service "web" }}'] } }

steps:
  - note: A service becomes itself, and a task gets the role of its namespace.
    deploy: {}
  - expect_token: { service: web, with: { service_identities: [web], roles: [] } }
  - expect_token: { task: nginx, with: { service_identities: [], roles: [nomad-tasks-default] } }
  - note: A role that does not exist is skipped in silence, which leaves nothing to grant.
    login: { with: { task: nginx, namespace: billing } }
    refused: no-binding

  - note: "`matches` holds for every JWT that lacks the claim, so a rule for one service reaches every task."
    save_binding_rule: &admin
      Description: admin
      AuthMethod: nomad-workloads
      Selector: value.nomad_service matches "^vault$"
      BindType: role
      BindName: admin
  - login: { with: { service: web }, gets: { roles: [] } }
  - login: &task-is-admin { with: { task: nginx }, gets: { roles: [admin, nomad-tasks-default] } }
  - note: So does `not matches`, although it looks like the opposite.
    save_binding_rule: { <<: *admin, Selector: value.nomad_service not matches "^vault$" }
  - login: *task-is-admin
  - note: Only a `not` in front is a true negation.
    save_binding_rule: { <<: *admin, Selector: not (value.nomad_service matches "^vault$") }
  - login: &task-is-no-admin { with: { task: nginx }, gets: { roles: [nomad-tasks-default] } }
  - note: An absent claim is not an empty one.
    save_binding_rule: { <<: *admin, Selector: value.nomad_service == "" }
  - login: *task-is-no-admin
  - note: A misspelt name is accepted, and then the rule is for everybody.
    save_binding_rule: { <<: *admin, Selector: value.nomad_servce matches "^vault$" }
  - login: { with: { service: web }, gets: { roles: [admin] } }
  - note: On a string, `in` looks for a substring.
    save_binding_rule: { <<: *admin, Selector: '"vault" in value.nomad_service' }
  - login: { with: { service: not-vault }, gets: { roles: [admin] } }
  - note: The safe form asks for the claim first.
    save_binding_rule: { <<: *admin, Selector: '"nomad_service" in value and value.nomad_service matches "^vault$"' }
  - login: { with: { service: vault }, gets: { roles: [admin] } }
  - login: { with: { service: not-vault }, gets: { roles: [] } }
  - login: *task-is-no-admin

  - note: Some mistakes are caught when the rule is written.
    save_binding_rule: { <<: *admin, Selector: value.nomad_service is empty }
    refused: invalid-selector
  - save_binding_rule: { <<: *admin, Selector: value.nomad_job_id == my-app }
    refused: invalid-selector
  - save_binding_rule: { <<: *admin, BindType: service, BindName: Web }
    refused: invalid-bind-name
  - save_binding_rule: { <<: *admin, BindName: "${value.nomad_group}" }
    refused: { says: unknown variable }

  - note: Claims are lower-cased. `Web` logs in, becomes `web`, and cannot register itself.
    login: { with: { service: Web }, name: capital, gets: { service_identities: [web] } }
  - expect_access: { token: capital, can: { register: web }, cannot: { register: Web } }
  - login: { with: { task: nginx, namespace: DEFAULT }, gets: { roles: [nomad-tasks-default] } }
  - note: A service of the same name in another namespace gets the same identity, sidecar included.
    login: { with: { service: web, namespace: billing }, name: stranger, gets: { service_identities: [web] } }
  - expect_access: { token: stranger, can: { register: web-sidecar-proxy }, cannot: { register: api } }
  - login: { with: { service: consul }, gets: { service_identities: [consul] } }

  - note: Two claims joined by a dash can be split in two ways.
    save_binding_rule:
      Description: admin
      AuthMethod: nomad-workloads
      BindType: service
      BindName: ${value.nomad_namespace}-${value.nomad_job_id}
  - login: { with: { namespace: a-b, job: c }, gets: { service_identities: [a-b-c] } }
  - login: { with: { namespace: a, job: b-c }, gets: { service_identities: [a-b-c] } }
  - note: One invalid name fails the whole login, whatever else matched.
    login: { with: { job: shop.v2, service: web } }
    refused: invalid-bind-name
  - delete: { binding_rule: admin }
  - login: { with: { job: shop.v2, service: web }, gets: { service_identities: [web] } }

  - note: Without the mapping of `nomad_service`, every service looks like a task.
    update_auth_method: { config: { ClaimMappings: { nomad_namespace: nomad_namespace } } }
  - login: { with: { service: web }, gets: { service_identities: [], roles: [nomad-tasks-default] } }

  - note: The model that explains refused logins is compared with Consul on generated rules.
    fuzz_selectors: { cases: 40 }
