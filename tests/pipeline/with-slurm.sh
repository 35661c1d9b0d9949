#!/bin/bash
# Run a command beside a one-node SLURM that exists only for it. Needs root.
# The daemons get their own processes, network (loopback only) and mounts, so they end with the command, and a SLURM
# that this machine already has is neither reached nor changed.
set -euo pipefail

if [ "$$" != 1 ]; then
    for program in slurmctld slurmd sbatch munged ip; do
        command -v "$program" >/dev/null || {
            echo "$program is missing: apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2" >&2
            exit 1
        }
    done
    exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, name lookups that ask for a configured address fail.

# Job steps read their settings from /etc/slurm whatever SLURM_CONF says.
unset SLURM_CONF
mount -t tmpfs -o mode=755 none /etc/slurm
mount -t tmpfs -o mode=755 none /run
mkdir /run/munge /run/state /run/spool
mknod /run/gpu0 c 1 3
mknod /run/gpu1 c 1 3
echo "Name=gpu File=/run/gpu[0-1]" >/etc/slurm/gres.conf

# The node claims more than the machine has, so that the profile's real requests fit.
cat >/etc/slurm/slurm.conf <<EOF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
JobCompType=jobcomp/none
MinJobAge=3600
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=128000 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES State=UP
EOF

mungekey --create --keyfile /run/munge/key
munged --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed --force
slurmctld
slurmd
timeout 60 bash -c 'until sinfo --noheader --states idle | grep -q localhost; do sleep 1; done'
"$@"
