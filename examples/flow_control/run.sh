#!/usr/bin/env bash
# run.sh [EPISODES [RANKS]]: builds and runs the example in the current folder.
set -euo pipefail
here=$(dirname "$0") episodes=${1:-40} ranks=${2:-2}
export PLAIT_LOGDIR=log
# Open MPI wants these in a container.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

plait flags fortran | xargs mpifort -O2 "$here/flame.f90" "$here/flow_control.f90" -o flow_control
[[ $here -ef . ]] || cp "$here/config.yaml" .
mpirun -n "$ranks" ./flow_control "$episodes"
python "$here/draw.py"
