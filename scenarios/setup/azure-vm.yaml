# A VM with one user-assigned identity, and an app that it can ask tokens for.
azure:
  identities: [{ name: demo }]
  apps: [{ name: demo }]
