variable "name" {}
variable "prefixes" {}

resource "consul_acl_policy" "read" {
  count = length(var.prefixes)
  name  = format("%s-%02d", var.name, count.index)
  rules = <<-EOT
    key_prefix "${var.prefixes[count.index]}" { policy = "read" }
    %{ for kind in ["node", "service"] ~}
    ${kind}_prefix "" { policy = "read" }
    %{ endfor ~}
  EOT
}

resource "consul_acl_role" "team" {
  name     = "team-${var.name}"
  policies = consul_acl_policy.read[*].id
}
