#!/usr/bin/env bash
# run.sh [STEPS]: builds and runs the example in the current folder.
set -euo pipefail
here=$(dirname "$0")

plait flags fortran | xargs gfortran -O2 "$here/mesh.f90" -o mesh
[[ $here -ef . ]] || cp "$here/config.yaml" .
python "$here/prepare.py"
./mesh "${1:-500}"
python "$here/draw.py"
