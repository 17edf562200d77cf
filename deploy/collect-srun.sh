#!/bin/sh
# Captures each node of a Slurm allocation into a shared folder, with probes, and compares them.
# usage: collect-srun.sh FOLDER [SRUN-OPTION...]
set -eu
folder=$1
shift
mkdir -p "$folder"

# An empty file stays where a capture fails, and fleet then lists that node as unreadable.
# shellcheck disable=SC2016 # The variables are each node's.
srun --ntasks-per-node=1 --exclusive --cpu-bind=none "$@" sh -c '
    file=$0/$SLURMD_NODENAME.tar.gz
    [ -e "$file" ] && echo "$file already exists" >&2 && exit 1
    : >"$file" && gputopo capture --force -o "$file" || true' "$folder"
exec gputopo fleet "$folder"
