#!/bin/bash
NOMAD_VERSION=1.9.7

sudo tee /etc/nomad.d/nomad.hcl >/dev/null <<EOF
datacenter = "$(hostname -d)"

server {
  enabled = true
}

consul {
  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
EOF
