---
# A real cluster. Copy this folder, put in your own hosts, and run:
#   ansible-playbook -i inventories/example railcheck.fabric.validate_fabric --forks 64
all:
  children:
    # The playbooks check this group if it exists, and otherwise every host.
    gpu_nodes:
      hosts:
        su[1:2]-n[01:32].cluster.example:
    # Hosts outside it are left alone.
    login_nodes:
      hosts:
        login1.cluster.example:
