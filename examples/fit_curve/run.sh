#!/usr/bin/env bash
# run.sh [STEPS]: builds and runs the example in the current folder.
set -euo pipefail
here=$(dirname "$0")

plait flags c | xargs cc -std=c23 -O2 "$here/fit_curve.c" -lm -o fit_curve
[[ $here -ef . ]] || cp "$here/config.yaml" .
./fit_curve "$@"
python "$here/draw.py"
