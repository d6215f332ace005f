#!/usr/bin/env bash
# run.sh [STEPS]: builds and runs the example in the current folder.
set -euo pipefail
here=$(dirname "$0")
export PLAIT_LOGDIR=log

plait flags cxx | xargs c++ -std=c++23 -O2 "$here/cart_pole.cpp" -o cart_pole
[[ $here -ef . ]] || cp "$here/config.yaml" .
./cart_pole "$@"
python "$here/draw.py"
