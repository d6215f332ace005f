#!/usr/bin/env bash
# run.sh [STEPS]: runs the example in the current folder.
set -euo pipefail
python "$(dirname "$0")/pendulum.py" "$@"
