#!/bin/sh
# A Slurm Prolog or HealthCheckProgram: drains this node, with a one-line reason, for a proven hardware error.
# It always exits 0, because Slurm drains a node whose prolog fails, and gives no reason of use.
PATH=$PATH:/usr/local/bin:/usr/bin:/bin

reason=$(gputopo doctor --health)
if [ $? -eq 2 ]; then
    scontrol update NodeName="${SLURMD_NODENAME:-$(hostname -s)}" State=DRAIN Reason="gputopo: $reason"
fi
exit 0
