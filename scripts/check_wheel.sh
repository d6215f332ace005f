#!/usr/bin/env bash
# Builds the source archive, from it a wheel in isolation, and tests that in a new environment.
# Run it after ./run test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A build folder inside the sources lets ccache reuse the checkout's objects.
.venv/bin/python -m build --outdir "$work" --config-setting build-dir=build/wheel >"$work/log" 2>&1 ||
  { cat "$work/log"; exit 1; }

cd "$work"
"$checkout/.venv/bin/python" -m venv environment
wheel=(plait-*.whl)
environment/bin/pip install --quiet "${wheel[0]}" pytest
cp -r "$checkout/tests/project" tests
environment/bin/pytest --quiet tests/test_cli.py tests/test_installation.py
