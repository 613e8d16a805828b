nomad_version: 1.11.3
estate: vineyard
audience: "consul.{{ estate }}"
with_guests: no
cellars:
  default: [barrels/]
consul_token: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  62313365396662343061393464336163
