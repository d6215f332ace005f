# shellcheck shell=bash
# ./run gpu-check, and the prepared folder that lets it run on a machine without a network.

# The packages of the libraries that every build needs, and of the shared objects they link to.
library_packages() {
  local group need package kind _
  while read -r group need package kind _; do
    [[ $group =~ ^(build|full)$ && $need == required && $kind == header ]] || continue
    echo "$package"
    # shellcheck disable=SC2016 # dpkg-query expands it.
    dpkg-query -Wf '${Depends}\n' "$package" | grep -oP '\blib[^ ,]+(?= \(= )' || true
  done <<<"$SYSTEM_PACKAGES"
}

# prepare_libraries FOLDER
prepare_libraries() {
  local folder=$1 site
  command -v dpkg-query >/dev/null ||
    die "--prepare copies installed packages, so it needs Debian or Ubuntu."
  [[ ! -e $folder || -z $(ls -A "$folder") ]] || die "$folder is not empty. Name a new folder."
  need_system_packages build full
  need_python_packages build
  mkdir -p "$folder/python"
  library_packages | sort -u | xargs dpkg-query -L |
    grep -E '^/usr/(include|lib|share/cmake)/' | cut -c2- |
    tar -C / --no-recursion -cT - | tar -C "$folder" -x
  # Ours may be newer than the machine's nanobind. Torch finds the backend by Plait's entry points.
  cp -r "$(python -c 'import nanobind; print(*nanobind.__path__)')" "$folder/python"
  site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  cp -r "$site"/plait-*.dist-info "$folder/python"
  say "Prepared $folder ($(du -sh "$folder" | cut -f1))"
}

# check_with_libraries FOLDER LAYER...: installs nothing, and uses the Python that is on the PATH.
check_with_libraries() {
  local folder=$1 python=${PYTHON:-python3} build=build/gpu-check libraries
  [[ -d $folder/usr/include && -d $folder/python ]] ||
    die "$folder is not a prepared folder. Make one with: ./run gpu-check --prepare FOLDER"
  PATH=${PATH#"$VENV/bin:"}
  libraries=$folder/usr/lib/$("${CXX:-c++}" -print-multiarch)
  export CMAKE_PREFIX_PATH=$folder/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CPLUS_INCLUDE_PATH=$folder/usr/include${CPLUS_INCLUDE_PATH:+:$CPLUS_INCLUDE_PATH}
  export LIBRARY_PATH=$libraries${LIBRARY_PATH:+:$LIBRARY_PATH}
  export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export PYTHONPATH=$PWD/python:$folder/python${PYTHONPATH:+:$PYTHONPATH}
  say "Configuring $build"
  cmake --preset release -B $build -DPLAIT_BUILD_PYTHON=ON -DPLAIT_WITH_CUDA=ON \
    -DPLAIT_BUILD_EXAMPLES=OFF "-DPython_EXECUTABLE=$(command -v "$python")" >/dev/null
  exec "$python" scripts/gpu_check.py $build "${@:2}"
}

command_gpu_check() {
  local folder
  if [[ ${1:-} =~ ^--(prepare|libraries)$ ]]; then
    [[ -n ${2:-} ]] || die "$1 needs a folder."
    folder=$(cd "$OLDPWD" && realpath -m "$2")
  fi
  case ${1:-} in
    --prepare) prepare_libraries "$folder" ;;
    --libraries) check_with_libraries "$folder" "${@:3}" ;;
    *)
      command -v nvcc >/dev/null || die "gpu-check needs nvcc. Put CUDA's bin folder on the PATH."
      prepare_everything test
      exec python scripts/gpu_check.py "$BUILD" "$@"
      ;;
  esac
}
