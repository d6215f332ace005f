# Finds the torch that Python_EXECUTABLE would import, without importing it. find_package(Torch) is
# no use here: it stops on a CUDA build of torch when there is no CUDA toolkit.
#
# Sets PLAIT_TORCH_FOUND and PLAIT_TORCH_VERSION, and declares torch::cpu and torch::python.

execute_process(
  COMMAND ${Python_EXECUTABLE} -c [[
import importlib.util, sys
torch = importlib.util.find_spec("torch")
if torch and torch.origin:
    print(torch.submodule_search_locations[0], sys.base_prefix, sep=";", end="")
]]
  OUTPUT_VARIABLE torch_places COMMAND_ERROR_IS_FATAL ANY)

set(PLAIT_TORCH_FOUND OFF)
if(NOT torch_places)
  return()
endif()

list(GET torch_places 0 torch_package)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_package}/version.py)
file(STRINGS ${torch_package}/version.py torch_version_line REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+[^'\"]*" PLAIT_TORCH_VERSION "${torch_version_line}")
if(PLAIT_TORCH_VERSION VERSION_LESS 2.11)
  message(STATUS "Found torch ${PLAIT_TORCH_VERSION}, but Plait needs 2.11 or newer")
  return()
endif()

# A wheel keeps headers and libraries in the package, conda-forge under Python's prefix.
set(torch_search PATHS ${torch_places} NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(torch_headers c10/core/Device.h PATH_SUFFIXES include ${torch_search})
foreach(name c10 torch_cpu torch_python)
  find_library(${name}_library ${name} PATH_SUFFIXES lib ${torch_search})
endforeach()

add_library(torch::cpu INTERFACE IMPORTED)
target_include_directories(torch::cpu INTERFACE
  ${torch_headers} ${torch_headers}/torch/csrc/api/include)
target_compile_definitions(torch::cpu INTERFACE USE_DISTRIBUTED)
target_link_libraries(torch::cpu INTERFACE ${torch_cpu_library} ${c10_library})

add_library(torch::python INTERFACE IMPORTED)
target_link_libraries(torch::python INTERFACE torch::cpu ${torch_python_library} Python::Module)

set(PLAIT_TORCH_FOUND ON)
