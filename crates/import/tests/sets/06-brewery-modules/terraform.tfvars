rules = {
  services = { selector = "\"nomad_service\" in value", bind_type = "service", bind_name = "$${value.nomad_service}" }
  tasks    = { bind_name = "team-$${value.ns}" }
}
teams = { nobody = [] }
