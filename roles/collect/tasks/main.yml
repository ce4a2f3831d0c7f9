---
# The variable is shared with the judge role, so it has the prefix of the collection.
- name: Check the settings and start a run # noqa: var-naming[no-role-prefix]
  railcheck.fabric._start_run:
    # A host that dropped out of the play earlier is reported as unmeasured.
    hosts: "{{ ansible_play_batch + (ansible_play_hosts_all | difference(ansible_play_hosts)) }}"
    play: "{{ ansible_play_hosts_all }}"
    isolating: "{{ _railcheck_isolating | default(false) }}"
    configuring: "{{ _railcheck_configuring | default(false) }}"
    join: "{{ _railcheck_join_run | default(omit) }}"
  register: _railcheck_run
  run_once: true

# The run is sent at once, so that one that dies leaves no older pass as the host's latest.
- name: Fetch what earlier runs saw
  ansible.builtin.import_tasks: history.yml
  vars:
    _railcheck_fetch_for: collecting # noqa: var-naming[no-role-prefix]
    _railcheck_keep: "{{ _railcheck_run['path'] }}" # noqa: var-naming[no-role-prefix]

# A node that gives no facts must not end the play: judging reports it as unmeasured.
- name: Gather each node's evidence
  railcheck.fabric._collect_node:
    run: "{{ _railcheck_run['path'] }}"
    options: "{{ _railcheck_run['facts_options'] }}"
  timeout: "{{ _railcheck_run['task_timeout'] }}"
  run_once: false
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors

- name: Read UFM or the saved topology, and choose where to sweep from # noqa: var-naming[no-role-prefix]
  railcheck.fabric._start_sweep:
    run: "{{ _railcheck_run['path'] }}"
  register: _railcheck_sweep
  run_once: true

- name: Sweep the fabric
  ansible.builtin.include_tasks: sweep.yml
  when: _railcheck_sweep['step'] is mapping
  run_once: true

- name: Keep the evidence
  ansible.builtin.import_tasks: history.yml
  vars:
    _railcheck_keep: "{{ _railcheck_run['path'] }}" # noqa: var-naming[no-role-prefix]
