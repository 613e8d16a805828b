about: A snapshot holds every secret, so it takes acl write. Restoring one brings deleted tokens back to life.
tags: [tokens]
tokens:
  - { name: auditor, rules: 'acl = "read"' }
  - { name: operator, rules: 'operator = "write"' }
  - { name: backup, rules: 'acl = "write"' }
  - { name: leaver, service_identities: [web] }
steps:
  - { save_snapshot: { name: nightly }, as: auditor, refused: permission-denied }
  - { save_snapshot: { name: nightly }, as: operator, refused: permission-denied }
  - { save_snapshot: { name: nightly }, as: backup }
  - delete: { token: leaver }
  - create_token: { name: joiner, service_identities: [web] }
  - { restore_snapshot: { name: nightly }, as: backup }
  - expect_token: { token: leaver, valid: true }
  - expect_token: { token: joiner, valid: false }
