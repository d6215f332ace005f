# Gives plait::plait, plait::fortran if it was built, and with a torch at hand plait::torch, which
# holds the learner.

include(${CMAKE_CURRENT_LIST_DIR}/plaitTargets.cmake)
if(TARGET plait::torch)
  return()
endif()

# In a package from pip, `plait build` knows the library that fits the torch of that environment.
cmake_path(SET _plait_package NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../..)
cmake_path(SET _plait_command NORMALIZE ${_plait_package}/../../../../bin/plait)
set(_plait_library "")
if(EXISTS ${_plait_package}/_torch_build.py AND EXISTS ${_plait_command})
  execute_process(COMMAND ${_plait_command} build learner --where
    OUTPUT_VARIABLE _plait_library OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

if(_plait_library)
  add_library(plait::torch SHARED IMPORTED)
  set_target_properties(plait::torch PROPERTIES IMPORTED_LOCATION ${_plait_library}
    IMPORTED_SONAME libplait_torch.so INTERFACE_LINK_LIBRARIES plait::plait)
  if(NOT EXISTS ${_plait_library})
    # Only a project that links to it waits for the build.
    if(NOT TARGET plait_build_learner)
      add_custom_target(plait_build_learner COMMAND ${_plait_command} build learner
        BYPRODUCTS ${_plait_library} VERBATIM)
    endif()
    add_dependencies(plait::torch plait_build_learner)
  endif()
else()
  include(${CMAKE_CURRENT_LIST_DIR}/plaitTorchTargets.cmake OPTIONAL)
endif()
