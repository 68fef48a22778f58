#!/bin/bash
# Installs or upgrades a node on another machine, over SSH, then checks it with `roomprint doctor`.
set -euo pipefail

if [[ $# -lt 1 || $# -gt 2 || $1 == -* ]]; then
    echo "Usage: deploy/push.sh USER@HOST [NODE.toml]   (without the file, upgrade and keep the node's keys)" >&2
    exit 2
fi
host=$1 config=${2:-}
if [[ -n $config && ! -f $config ]]; then
    echo "error: there is no file $config. Make it with \`roomprint enrol\`." >&2
    exit 1
fi

# One connection serves every step, so a password is asked for once.
shared=$(mktemp -d /tmp/roomprint.XXXXXX)
remote() { ssh -o ControlMaster=auto -o ControlPath="$shared/ssh" -o ControlPersist=10 "$@"; }
folder=
clean_up() {
    [[ -z $folder ]] || remote "$host" "rm -rf $folder" || true
    rm -rf "$shared"
}
trap clean_up EXIT

folder=$(remote "$host" "mktemp -d" | tail -n 1)
"$(dirname "$0")/pack.sh" | remote "$host" "tar -xzf - -C $folder"
[[ -z $config ]] || remote "$host" "umask 077 && cat > $folder/node.toml" <"$config"
remote -t "$host" "sudo $folder/deploy/install.sh node ${config:+$folder/node.toml} &&
    sudo roomprint doctor /etc/roomprint/node.toml"
