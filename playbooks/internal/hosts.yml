---
# A play's hosts are chosen before group variables apply, so the inventory's value is read from its first host.
_railcheck_pattern: >-
  {{ fabric_hosts
     | default(hostvars[groups['all'] | first | default('localhost')]['fabric_hosts'])
     | default('gpu_nodes' if 'gpu_nodes' in groups else 'all') }}
_railcheck_switches: "{{ ',roce_switches' if 'roce_switches' in groups else '' }}"
_railcheck_hosts: >-
  {{ [_railcheck_pattern] | flatten | join(',') | trim | default('!all', true) }}{{ _railcheck_switches | replace(',', ',!') }}
# Every playbook reads this first. It ends a run whose command line would skip the tasks, and so exit 0.
_railcheck_anyone: "{{ lookup('railcheck.fabric._any_host') }}"
# A play without hosts costs nothing, which keeps a passive run at one task per node.
_railcheck_first_host: "{{ query('ansible.builtin.inventory_hostnames', _railcheck_hosts) | first | default('localhost') }}"
_railcheck_level: "{{ fabric_level | default(hostvars[_railcheck_first_host]['fabric_level']) | default('passive', true) }}"
_railcheck_loaded_hosts: >-
  {{ _railcheck_hosts if (_railcheck_level != 'passive' or _railcheck_isolating | default(false))
     and not _railcheck_configuring | default(false) else '!all' }}
# With a wrong name, or under --limit, some host must still be there to say so.
_railcheck_node_or_anyone: >-
  {{ [fabric_node | trim]
     if _railcheck_anyone and fabric_node | default('') | trim in groups['all'] and ansible_limit is not defined
     else [fabric_node | default('') | trim] | select('in', groups['all']) | list + [_railcheck_anyone] }}
# Switches come last, so that the settings are read from a node.
_railcheck_hosts_and_switches: >-
  {{ query('ansible.builtin.inventory_hostnames', _railcheck_hosts) + groups['roce_switches']
     if groups['roce_switches'] | default([]) else _railcheck_hosts }}
