about: Nomad 1.10 takes the client's token away from templates, and no longer gives a task an identity just for having one.
tags: [migration, upgrade]
include: [setup/client-token.yaml, setup/method.yaml, setup/rules.yaml]
nomad: { release: "1.9" }
keys: { default/greeting: hello }
jobs:
  forgotten: { tasks: { old: { templates: ['{{ key "default/greeting" }}'] } } }
  migrated: { tasks: { new: { templates: ['{{ key "default/greeting" }}'] } } }
steps:
  - deploy: { job: forgotten }
  - configure_servers: { task_identity: { aud: [consul.io], ttl: 1h } }
  - deploy: { job: migrated }
  - expect_token: { task: old, holds: agent }
  - expect_token: { task: new, holds: own }

  - note: The job that was never resubmitted keeps running, and goes stale.
    upgrade: { to: "1.10" }
  - put_keys: { default/greeting: goodbye }
  - expect_token: { task: old, holds: none }
  - expect_template: { task: old, refused: permission-denied, shows: hello }
  - expect_allocation: { job: forgotten, status: running }
  - expect_template: { task: new, shows: goodbye }

  - note: The migrated job works until it is resubmitted, unchanged.
    deploy: { job: migrated }
  - expect_token: { task: new, holds: none }
  - expect_allocation: { job: migrated, status: pending }

  - note: Both need a consul block.
    deploy: { add_consul_block: true }
  - expect_template: { task: old, shows: goodbye }
  - expect_template: { task: new, shows: goodbye }

  - note: The 1.9 client kept its token only in memory, so the upgrade left one behind.
    expect_leaks: { tokens: 1 }
