#!/usr/bin/env bash
# run.sh [STEPS [RANKS]]: builds the example in the current folder, runs it, and restarts it.
set -euo pipefail
here=$(dirname "$0") steps=${1:-500} ranks=${2:-2}
export PLAIT_LOGDIR=log
# Open MPI wants these in a container.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

plait flags fortran | xargs mpifort -O2 "$here/tracer.f90" "$here/advection.f90" -o advection
[[ $here -ef . ]] || cp "$here/config.yaml" .
mpirun -n "$ranks" ./advection "$steps"
mpirun -n "$ranks" ./advection "$steps"
python "$here/draw.py"
