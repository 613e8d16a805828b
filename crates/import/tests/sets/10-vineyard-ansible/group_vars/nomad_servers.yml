nomad_role: server
