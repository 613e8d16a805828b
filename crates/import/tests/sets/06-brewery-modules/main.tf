terraform {
  required_providers {
    consul = { source = "hashicorp/consul" }
  }
}

variable "nomad_version" {
  default = "1.11"
}

variable "rules" {
  type = map(object({
    selector  = optional(string, "\"nomad_service\" not in value")
    bind_type = optional(string, "role")
    bind_name = string
  }))
}

variable "teams" {
  type = map(list(string))
}

variable "legacy" {
  type    = bool
  default = false
}

data "aws_lb" "nomad" {
  name = "nomad"
}

locals {
  audience = lower("Consul.Brewery")
  common   = { JWTSupportedAlgs = ["RS256"], BoundAudiences = [local.audience] }
}

resource "consul_acl_auth_method" "nomad" {
  name = "nomad-workloads"
  type = "jwt"
  config_json = jsonencode(merge(local.common, {
    JWKSURL       = "https://${data.aws_lb.nomad.dns_name}/.well-known/jwks.json",
    ClaimMappings = zipmap(formatlist("nomad_%s", ["namespace", "service"]), ["ns", "nomad_service"]),
  }))
}

resource "consul_acl_binding_rule" "all" {
  for_each    = var.rules
  auth_method = consul_acl_auth_method.nomad.name
  description = "Rule ${each.key}"
  selector    = each.value.selector
  bind_type   = each.value.bind_type
  bind_name   = each.value.bind_name
}

resource "consul_acl_binding_rule" "legacy" {
  count       = var.legacy ? 1 : 0
  auth_method = consul_acl_auth_method.nomad.id
  bind_type   = "role"
  bind_name   = "legacy"
}

# resource "consul_acl_binding_rule" "old" {
#   bind_name = "old"
# }

module "team" {
  source   = "./modules/team"
  for_each = var.teams
  name     = each.key
  prefixes = each.value
}

resource "consul_acl_policy" "agents" {
  name        = "nomad-agents"
  datacenters = ["brewhouse"]
  rules       = trimspace(file("${path.module}/policies/agents.hcl"))
}

resource "consul_acl_token" "nomad_agents" {
  description = "Nomad agents"
  policies    = [consul_acl_policy.agents.name]
}

resource "vault_jwt_auth_backend_role" "nomad" {
  role_name       = "nomad-workloads"
  bound_audiences = ["vault.io"]
  claim_mappings  = { nomad_task = "nomad_task" }
}

resource "aws_instance" "nomad" {
  user_data = base64encode(templatefile("${path.module}/templates/nomad.hcl.tftpl", {
    audience = local.audience
    servers  = 3
  }))
}

resource "nomad_job" "mash" {
  jobspec = file("${path.module}/jobs/mash.nomad.hcl")
  hcl2 {
    vars = { team = "brewing", vessels = jsonencode(["tun", "kettle"]) }
  }
}
