# shellcheck shell=bash
# Sourced inside `tests/cluster run 2`: starts a Slurm of two nodes, which ends with the cluster.

slurm=/run/slurm-test
mkdir -p $slurm/state /run/munge
chmod 755 $slurm /run/munge
(umask 077 && head -c 128 /dev/urandom >$slurm/munge.key)
munged --force --key-file $slurm/munge.key --pid-file $slurm/munge.pid \
  --log-file $slurm/munge.log --seed-file $slurm/munge.seed

# PMIx fails unless each host has a spool and a TmpFS of its own, as /dev/shm is here.
export SLURM_CONF=$slurm/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=weft
SlurmctldHost=host1
SlurmUser=root
StateSaveLocation=$slurm/state
SlurmdSpoolDir=/dev/shm/slurmd
TmpFS=/dev/shm
SlurmctldPidFile=$slurm/controller.pid
SlurmdPidFile=$slurm/%n.pid
SlurmctldLogFile=$slurm/controller.log
SlurmdLogFile=$slurm/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=host[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >$slurm/cgroup.conf

slurmctld
for host in host1 host2; do cluster on $host slurmd -N $host; done
SECONDS=0
until [[ $(sinfo -h -t idle -o %D) == 2 ]]; do
  ((SECONDS < 30)) || { tail $slurm/*.log && exit 1; }
  sleep 0.2
done
