nomad_role: client
