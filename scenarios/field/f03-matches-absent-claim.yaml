about: A nested claim mapped with dots is absent, and `matches` is true for an absent claim, so everybody gets every role.
links: [https://github.com/hashicorp/consul/issues/22510]
tags: [field]
requires: { nomad: ">=1.7" }
roles: [{ Name: admins }, { Name: staff }]
auth_methods:
  - Name: sso
    Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [consul.io], ClaimMappings: { org.team.name: team } }
binding_rules:
  - { Description: admins, AuthMethod: sso, Selector: 'value.team matches "^ops$"', BindType: role, BindName: admins }
  - { AuthMethod: sso, BindType: role, BindName: staff }
steps:
  - mint: { name: sales, claims: { org: { team: { name: sales } } } }
  - login: { method: sso, jwt: sales, gets: { roles: [admins, staff] } }

  - note: A JSON pointer finds the claim, but a JWT without it still matches.
    update_auth_method: { name: sso, config: { ClaimMappings: { /org/team/name: team } } }
  - login: { method: sso, jwt: sales, gets: { roles: [staff] } }
  - login: { method: sso, with: { name: teamless }, gets: { roles: [admins, staff] } }

  - note: So guard the pattern too.
    save_binding_rule:
      Description: admins
      AuthMethod: sso
      Selector: '"team" in value and value.team matches "^ops$"'
      BindType: role
      BindName: admins
  - login: { method: sso, jwt: teamless, gets: { roles: [staff] } }
  - login: { method: sso, with: { claims: { org: { team: { name: ops } } } }, gets: { roles: [admins, staff] } }
