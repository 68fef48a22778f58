#!/bin/bash
# Writes what the installer needs to standard output, as a .tar.gz. Sites and keys in the checkout stay out.
set -euo pipefail
cd "$(dirname "$0")/.."
COPYFILE_DISABLE=1 tar -cf - --exclude __pycache__ node fusion simnet roomprint \
    deploy/install.sh deploy/node-requirements.txt deploy/systemd \
    pyproject.toml constraints.txt README.md LICENSE | gzip -n
