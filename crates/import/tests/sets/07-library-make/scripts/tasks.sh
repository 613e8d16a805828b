#!/usr/bin/env bash
set -euo pipefail
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
source "$HERE/common.sh"

until curl -s localhost:8500/v1/status/leader | grep -q :; do sleep 1; done
if [[ -z "${NOMAD_ADDR:-}" && ! -f /etc/nomad.env ]]; then log "no address"; exit 1; fi

for file in "$HERE"/../acl/policies/*.hcl; do
  name=$(basename "$file" .hcl)
  api policy -d "$(jq -n --arg name "$name" --rawfile rules "$file" '{Name: $name, Rules: $rules}')" >/dev/null
done

for job in "${JOBS[@]}"; do
  if consul acl role read -name "$job" &>/dev/null; then
    consul acl role update -name "$job" -policy-name "$job"
  else
    consul acl role create -name "$job" -policy-name "$job"
  fi
done

AGENT_POLICY=$(consul acl policy create -name agents -format json -rules - <<'EOF' | jq -r .ID
agent_prefix "" { policy = "read" }
node_prefix "" { policy = "write" }
service_prefix "" { policy = "write" }
EOF
)
sudo -u consul consul acl token create -description 'Nomad agents' -policy-id "$AGENT_POLICY" 2>/dev/null || true

config=$(mktemp)
cat > "$config" <<EOF
{
  "JWKSURL": "$NOMAD_ADDR/.well-known/jwks.json",
  "BoundAudiences": ["${AUDIENCE:-consul.io}"],
  "ClaimMappings": { "nomad_job_id": "nomad_job_id", "nomad_task": "nomad_task" }
}
EOF
consul acl auth-method create --name="$METHOD" --type=jwt --config="$(cat "$config")"

jq -c '.[]' ../acl/rules.json | while read -r rule; do
  api binding-rule --data "$rule"
done

vault write auth/jwt-nomad/config @../acl/vault.json
nomad job run -var shelf=stacks ../jobs/shelf.nomad
