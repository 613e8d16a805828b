# Services become themselves. Tasks get the role of their namespace, and only `default` has one.
policies:
  - Name: tasks-default
    Rules: |
      key_prefix "default/" { policy = "read" }
      service_prefix "" { policy = "read" }
      node_prefix "" { policy = "read" }
roles:
  - { Name: nomad-tasks-default, Policies: [{ Name: tasks-default }] }
binding_rules:
  - Description: services
    AuthMethod: nomad-workloads
    Selector: '"nomad_service" in value'
    BindType: service
    BindName: ${value.nomad_service}
  - Description: tasks
    AuthMethod: nomad-workloads
    Selector: '"nomad_service" not in value'
    BindType: role
    BindName: nomad-tasks-${value.nomad_namespace}
