about: A token from a login outlives its rule and its role, but not its method, and it cannot be cloned.
tags: [tokens]
include: [setup/workload-identity.yaml]
steps:
  - login: { with: { task: server }, name: first }
  - login: { with: { task: server }, name: second }
  - { clone_token: { from: first, name: copy }, refused: { says: Cannot clone a token created from an auth method } }
  - { logout: {}, as: first }
  - { logout: {}, as: first, refused: token-not-found }
  - { logout: {}, refused: permission-denied }

  - delete: { binding_rule: tasks }
  - expect_token: { token: second, with: { roles: [nomad-tasks-default] } }

  - note: A role is linked by id, so one of the same name is another role.
    delete: { role: nomad-tasks-default }
  - save_role: { Name: nomad-tasks-default, Policies: [{ Name: tasks-default }] }
  - expect_token: { token: second, with: { roles: [] } }

  - delete: { auth_method: nomad-workloads }
  - expect_token: { token: second, valid: false }
