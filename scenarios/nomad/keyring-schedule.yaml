about: With thresholds of seconds, the keyring prepublishes, promotes and collects as it does over a month.
tags: [keys]
requires: { nomad: ">=1.8.3" }
nomad:
  servers: { root_key_rotation_threshold: 20s, root_key_gc_threshold: 5s, root_key_gc_interval: 1s }
steps:
  - expect_keys: { active: K1, served: [K1] }
  - advance: { by: 11s }
  - expect_keys: { active: K1, prepublished: [K2], served: [K1, K2] }
  - advance: { by: 11s }
  - expect_keys: { active: K2, prepublished: [K3], served: [K1, K2, K3] }
  - advance: { by: 4s }
  - expect_keys: { active: K2, served: [K2, K3] }
