# A job with one service, and one task whose template reads a key.
keys: { default/greeting: hello }
jobs:
  web:
    consul: {}
    services: [{ name: web, port: http }]
    tasks:
      server: { templates: ['{{ key "default/greeting" }}'] }
