#!/bin/bash
#SBATCH --job-name=rccl-on-morgana
#SBATCH --nodes=1
#SBATCH --ntasks=8
#SBATCH --overcommit
#SBATCH --time=01:00:00
#SBATCH --output=%x-%j.out
#SBATCH --error=%x-%j.err
#
# A GPU CI job on a node with no GPU: builds two RCCL programs and runs them on 8 emulated MI350X, one task each.
#
#   CHECKOUT=/path/to/morgana sbatch /path/to/morgana/examples/slurm/job.sbatch [--non-gating]
#
# The logs, the JUnit report and any tests-failed file go to the directory from which it is submitted.
set -euo pipefail

checkout=${CHECKOUT:-$SLURM_SUBMIT_DIR}
export PROGRAMS=$SLURM_SUBMIT_DIR/programs-$SLURM_JOB_ID
exec "$checkout/build/bin/morgana" suite "$checkout/examples/slurm/suite.json" "$@"
