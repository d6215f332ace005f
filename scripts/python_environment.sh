# shellcheck shell=bash
# Makes .venv and keeps it in step with pyproject.toml.

# .venv may be a link to an environment that outlives the checkout, as it is in CI.
VENV=$(realpath -m .venv)
readonly VENV

# Debian's own Python comes before pyenv's or conda's on the PATH: apt-get can supply its headers.
base_python() {
  if [[ -x $VENV/bin/python ]]; then
    realpath "$VENV/bin/python"
  elif [[ -n ${PYTHON:-} ]]; then
    echo "$PYTHON"
  elif uses_apt; then
    echo /usr/bin/python3
  else
    echo python3
  fi
}

make_venv() {
  local python
  python=$(base_python)
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "Plait needs Python 3.11 or newer, but $python is $("$python" -V)." \
      "Name another in the variable PYTHON, or use environment.yml."
  say "Making .venv with $python"
  "$python" -m venv "$VENV"
  # CMake remembers the headers of the Python that it last saw.
  rm -f "$BUILD/CMakeCache.txt" "$BUILD/run.stamp"
}

# need_python_packages EXTRA...: installs these extras of pyproject.toml, and points the environment
# at python/plait. A stamp for each extra spares later calls the seconds that pip takes.
need_python_packages() {
  local extra state stale=()
  [[ -x $VENV/bin/pip ]] || make_venv
  state=$({ pwd; cat pyproject.toml; grep '^project(' CMakeLists.txt; } | sha256sum)
  for extra; do
    [[ $(cat "$VENV/plait-$extra.stamp" 2>/dev/null) == "$state" ]] || stale+=("$extra")
  done
  ((${#stale[@]})) || return 0

  say "Installing Python packages into .venv for: ${stale[*]}"
  "$VENV/bin/python" -m pip install --editable ".[$(IFS=,; echo "${stale[*]}")]" \
    --config-settings wheel.cmake=false --config-settings editable.mode=inplace |
    sed -n '/^Requirement already/d; /Downloading\|^Installing coll\|^Successfully inst/p'
  for extra in "${stale[@]}"; do
    echo "$state" >"$VENV/plait-$extra.stamp"
  done
}
