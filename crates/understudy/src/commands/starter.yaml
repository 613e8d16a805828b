# Every step and key: `understudy schema --steps`. To look inside a failure: `--pause-on-failure`.
about: Say in a sentence what goes wrong, and what cures it.

# The usual auth method and binding rules, and servers that give out identities.
# To use your own, include setup/identities.yaml instead, and paste them under `auth_methods`, `binding_rules`,
# `roles` and `policies`.
include: [setup/workload-identity.yaml]

# nomad: { release: 1.9.7 }

keys: { billing/rate: "21" }

jobs:
  invoices:
    namespace: billing
    consul: {}
    services: [invoices]
    tasks:
      server: { templates: ['{{ key "billing/rate" }}'] }

steps:
  # First the symptom, as an expectation. A scenario passes when the bug appears as you describe it.
  - deploy: { job: invoices }
  - expect_login: { task: server, refused: no-binding }
  - expect_catalog: { service: invoices, instances: 0 }

  # Then the remedy, and the proof that it works.
  - save_policy: { Name: billing, Rules: 'key_prefix "billing/" { policy = "read" }' }
  - save_role: { Name: nomad-tasks-billing, Policies: [{ Name: billing }] }
  - deploy: { job: invoices }
  - expect_template: { task: server, shows: "21" }
  - expect_catalog: { service: invoices, instances: 1 }
