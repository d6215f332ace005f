# The whole toolchain, with no root. With this active, ./run works as it does on Debian.
name: plait
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - c-compiler
  - cxx-compiler
  - fortran-compiler
  - cmake>=3.25
  - ninja
  - make
  - ccache
  - git
  - fmt
  - libhwy
  - zstd
  - xxhash
  - yaml-cpp
  - nlohmann_json
  - libzip
  - openmpi
  - gtest
  - gmock
  - rapidcheck
  - shellcheck
