- name: Policies
  community.general.consul_policy:
    token: "{{ consul_token }}"
    name: "cellar-{{ item.key }}"
    rules: "{{ lookup('template', 'cellar.hcl.j2') }}"
  loop: "{{ cellars | dict2items }}"

- name: Roles
  consul_role:
    name: "tasks-{{ item }}"
    policies:
      - name: "cellar-{{ item }}"
  with_items: "{{ cellars | list }}"

- ansible.builtin.include_tasks: login.yml
