about: The whole exchange by hand, with curl.
include: [setup/azure-to-hcp.yaml]
steps:
  - write_file:
      path: sign-in.sh
      text: |
        set -eu
        call() { curl --silent --show-error --fail "$@"; }
        token() { sed 's/.*"access_token":"\([^"]*\)".*/\1/'; }
        imds="http://169.254.169.254/metadata/identity/oauth2/token?api-version=2018-02-01"
        azure=`call -H Metadata:true "$imds&resource=$UNDERSTUDY_AZURE_RESOURCE"`
        hcp=`call -d "{\"jwt_token\": \"\`echo "$azure" | token\`\"}" "$HCP_AUTH_URL/2019-12-10/$1/exchange-token"`
        call -H "Authorization: Bearer `echo "$hcp" | token`" "$HCP_AUTH_URL/iam/2019-12-10/caller-identity"
  - exec: { command: &sign-in [sh, sign-in.sh, $(provider.azure)], prints: '"name":"demo"' }
  - expect_requests: { fake: hcp, route: exchange-token, status: 200, count: 1 }
  - exec:
      command: [curl, --silent, http://169.254.169.254/metadata/identity/oauth2/token]
      prints: Required metadata header not specified
  - fault: { fake: azure, status: 410, count: 1 }
  - exec: { command: *sign-in, exits: 22, prints: "410" }
