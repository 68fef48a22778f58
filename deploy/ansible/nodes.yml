---
- name: Install, upgrade or remove roomprint nodes
  hosts: nodes
  become: true
  gather_facts: false
  vars:
    roomprint_config: "{{ roomprint_configs | default(inventory_dir) }}/{{ inventory_hostname }}.toml"
    roomprint_options: "{{ ['--root', roomprint_root] if roomprint_root is defined else [] }}"
    roomprint_arguments:
      present: [node, "{{ roomprint_staging.path }}/node.toml"]
      absent: [remove, node]
      purged: [remove, node, --purge]
  tasks:
    - name: Check the wanted state
      ansible.builtin.assert:
        that: roomprint_state | default('present') in ['present', 'absent', 'purged']
        fail_msg: Set roomprint_state to present, absent or purged.
        quiet: true

    - name: Run the installer from a private folder
      block:
        - name: Make the folder
          ansible.builtin.tempfile:
            state: directory
          register: roomprint_staging
          changed_when: false

        - name: Pack the checkout
          ansible.builtin.shell:
            cmd: set -o pipefail && ../pack.sh | base64
            chdir: "{{ playbook_dir }}"
            executable: /bin/bash
          delegate_to: localhost
          become: false
          register: roomprint_packed
          changed_when: false
          no_log: true

        - name: Unpack it on the node
          ansible.builtin.shell:
            cmd: set -o pipefail && base64 --decode | tar -xzf - --no-same-owner
            stdin: "{{ roomprint_packed.stdout }}"
            chdir: "{{ roomprint_staging.path }}"
            executable: /bin/bash
          changed_when: false

        - name: Copy the node's keys
          ansible.builtin.copy:
            src: "{{ roomprint_config }}"
            dest: "{{ roomprint_staging.path }}/node.toml"
            mode: "0600"
          diff: false
          changed_when: false
          when: roomprint_state | default('present') == 'present'

        - name: Run the installer
          ansible.builtin.command:
            argv: >-
              {{ [roomprint_staging.path ~ '/deploy/install.sh']
                 + roomprint_arguments[roomprint_state | default('present')] + roomprint_options }}
          register: roomprint_installer
          changed_when: "'Nothing to change.' not in roomprint_installer.stdout"

      always:
        - name: Delete the folder
          ansible.builtin.file:
            path: "{{ roomprint_staging.path }}"
            state: absent
          changed_when: false
          when: roomprint_staging.path is defined
