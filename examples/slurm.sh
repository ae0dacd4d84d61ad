#!/usr/bin/env bash
# One run on sixteen GPUs: sbatch examples/slurm.sh examples/math-gpu.toml
# It needs a roundpen built with `--features cuda,mpi`, and a folder that all nodes can reach.
# It has never met a cluster.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Two minutes before the time limit, the run is told to save.
#SBATCH --signal=TERM@120
set -u

run=runs/job-$SLURM_JOB_ID
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" roundpen train "$@" --out "$run" --resume
status=$?

# After the time limit or a lost rank it goes on, but not after wrong input, and not for ever.
if [ ! -e "$run/final" ] && [ $status != 2 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 20 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
