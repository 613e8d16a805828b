about: A rule binds a role that does not exist. Consul skips it in silence, and refuses the login without naming either.
links: [https://github.com/hashicorp/nomad/issues/24146, https://github.com/hashicorp/nomad/pull/19033]
tags: [field]
include: [setup/workload-identity.yaml, setup/web.yaml]
steps:
  - note: The role is nomad-tasks-default, but the rule follows the pattern of another guide.
    save_binding_rule:
      Description: tasks
      AuthMethod: nomad-workloads
      Selector: '"nomad_service" not in value'
      BindType: role
      BindName: nomad-${value.nomad_namespace}-tasks
  - deploy: { job: web }
  - expect_login: { task: server, refused: { kind: no-binding, status: 403 } }
  - expect_allocation: { job: web, status: failed }

  - note: Make the two names agree.
    save_role: { Name: nomad-default-tasks, Policies: [{ Name: tasks-default }] }
  - deploy: { job: web }
  - expect_template: { task: server, shows: hello }
