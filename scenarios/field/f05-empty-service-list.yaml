about: A task may read every service but no node, so its service query succeeds and finds nothing.
links: [https://github.com/hashicorp/nomad/commit/f94016816d]
tags: [field]
include: [setup/workload-identity.yaml]
policies:
  - Name: tasks-default
    Rules: |
      key_prefix "" { policy = "read" }
      service_prefix "" { policy = "read" }
jobs:
  db: { services: [{ name: db, port: sql }] }
  proxy:
    consul: {}
    tasks: { haproxy: { templates: ['{{ range service "db" }}{{ .Address }}{{ end }}'] } }
steps:
  - deploy: { job: db }
  - deploy: { job: proxy }
  - expect_catalog: { service: db, instances: 1 }
  - expect_template: { task: haproxy, empty: true }

  - save_policy:
      Name: tasks-default
      Rules: |
        key_prefix "" { policy = "read" }
        service_prefix "" { policy = "read" }
        node_prefix "" { policy = "read" }
  - replace: { job: proxy }
  - expect_template: { task: haproxy, shows: db }
