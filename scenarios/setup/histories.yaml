# What `fuzz histories` explores by default: Consul is ready for identities, and Nomad has its migration ahead of it.
include: [client-token.yaml, method.yaml, rules.yaml]
keys:
  default/greeting: hello
jobs:
  api:
    count: 2
    services: [{ name: api, port: http }]
  report:
    tasks:
      worker:
        templates: ['{{ range service "api" }}{{ .Address }}{{ end }}']
        services: [metrics]
  storefront:
    services: [{ name: web, port: http }]
    tasks:
      nginx: { templates: ['{{ key "default/greeting" }}'] }
