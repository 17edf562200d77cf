#!/bin/sh
# Collects each node's diagnosis into a new folder with ClusterShell 1.9 or later, without probing, and compares them.
# usage: collect-clush.sh FOLDER NODES [CLUSH-OPTION...]
# GPUTOPO is the command on the nodes, such as "sudo gputopo".
set -eu
folder=$1 nodes=$2
shift 2
mkdir "$folder"

# A node that does not answer keeps an empty file, and fleet then lists it as unreadable.
for node in $(nodeset --expand "$nodes"); do
    : >"$folder/$node"
done
clush --nostdin -w "$nodes" --outdir "$folder" "$@" \
    "${GPUTOPO:-gputopo} doctor --no-probe --format json || [ \$? -lt 4 ]" >/dev/null || true
exec gputopo fleet "$folder"
