- hosts: consul_servers
  vars_files: [secrets.yml]
  roles:
    - acl
