# A cluster from before workload identity: every workload borrows the Nomad client's token, which reads all keys.
tokens:
  - name: shared
    rules: |
      agent_prefix "" { policy = "read" }
      node_prefix "" { policy = "write" }
      service_prefix "" { policy = "write" }
      key_prefix "" { policy = "read" }
nomad:
  clients: { token: shared }
