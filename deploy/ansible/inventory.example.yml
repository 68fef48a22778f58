---
# Each host is named as its node was enrolled: door.toml goes to door.
nodes:
  hosts:
    door:
      ansible_host: door.local
    window:
      ansible_host: window.local
  vars:
    ansible_user: pi
