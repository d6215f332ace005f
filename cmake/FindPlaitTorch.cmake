# Finds libtorch: under Torch_ROOT, else in Python's torch package, else where CMake always looks.
# Torch's own CMake package stops on a CUDA build when there is no CUDA toolkit.
#
# Sets PlaitTorch_FOUND, TORCH_HEADERS, TORCH_CPU_LIBRARY, TORCH_C10_LIBRARY and TORCH_IDENTITY.
# Nothing is cached, so that a new torch is noticed.

set(places ${Torch_ROOT})
if(NOT places)
  if(NOT Python_EXECUTABLE)
    find_package(Python QUIET COMPONENTS Interpreter)
  endif()
  # A wheel keeps headers and libraries in the package, conda-forge under Python's prefix.
  execute_process(COMMAND ${Python_EXECUTABLE} -c [[
import importlib.util, sys
print(*importlib.util.find_spec("torch").submodule_search_locations, sys.base_prefix, sep=";")]]
    OUTPUT_VARIABLE places OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

set(hints HINTS ${places} NO_CACHE NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
if(NOT places)
  set(hints NO_CACHE)
endif()
find_path(torch_include torch/csrc/jit/serialization/import.h ${hints} PATH_SUFFIXES include)
find_library(TORCH_CPU_LIBRARY torch_cpu ${hints} PATH_SUFFIXES lib)
find_library(TORCH_C10_LIBRARY c10 ${hints} PATH_SUFFIXES lib)

set(PlaitTorch_FOUND FALSE)
set(version_header ${torch_include}/torch/headeronly/version.h)
if(TORCH_CPU_LIBRARY AND TORCH_C10_LIBRARY AND EXISTS ${version_header})
  file(READ ${version_header} text)
  string(REGEX MATCH "MAJOR ([0-9]+).*_MINOR ([0-9]+).*_PATCH ([0-9]+)" text "${text}")
  set(version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3})
  if(version VERSION_GREATER_EQUAL 2.11)
    set(PlaitTorch_FOUND TRUE)
    set(TORCH_HEADERS ${torch_include} ${torch_include}/torch/csrc/api/include)
    file(REAL_PATH ${TORCH_CPU_LIBRARY} library)
    file(SIZE ${library} size)
    set(TORCH_IDENTITY "${library}\n${version}\n${size}\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
  endif()
endif()
