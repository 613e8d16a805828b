variable "nomad_url" {}

module "consul_setup" {
  source  = "hashicorp-modules/nomad-setup/consul"
  version = "2.0.0"

  nomad_jwks_url   = "${var.nomad_url}/.well-known/jwks.json"
  nomad_namespaces = ["default", "stage"]
}

module "vault_setup" {
  source         = "hashicorp-modules/nomad-setup/vault"
  nomad_jwks_url = "${var.nomad_url}/.well-known/jwks.json"
}
