export CONSUL_HTTP_TOKEN=7a1f3c52-9d04-4b6e-8a11-5e0c2f9b7d33
readonly METHOD="nomad-tasks"
JOBS=(loans stacks)

log() { echo "[$(date)] consul acl: $*" >&2; }

api() {
  local path=$1; shift
  curl -fsS -X PUT -H "X-Consul-Token: $CONSUL_HTTP_TOKEN" "${CONSUL_HTTP_ADDR:-http://localhost:8500}/v1/acl/$path" "$@"
}
