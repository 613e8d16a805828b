# A cluster that has finished its migration.
include: [method.yaml, rules.yaml, identities.yaml]
requires: { nomad: ">=1.7" }
