# One layout serves `cmake --install` and the Python package, whose folder is the prefix:
#
#   component   holds
#   library     lib/libplait.so, lib/cmake/plait, include
#   torch       lib/libplait_torch.so
#   plugins     lib/libplait_*.so
#   benchmarks  libexec/plait
#   python      the extension modules, and in share/plait the sources of those that need torch
#
# The target `component_<name>` builds what a component installs.

include(CMakePackageConfigHelpers)

foreach(component library torch plugins benchmarks python)
  add_custom_target(component_${component})
endforeach()

function(plait_install target folder component)
  file(RELATIVE_PATH to_libraries /prefix/${folder} /prefix/lib)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH $ORIGIN/${to_libraries} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN} DESTINATION ${folder} COMPONENT ${component})
  add_dependencies(component_${component} ${target})
endfunction()

# plait_install_extension(<target>): a module of the Python package, such as plait._core.
function(plait_install_extension target)
  plait_install(${target} . python)
endfunction()

# plait_install_benchmark(<target>): a program or library that `plait bench` uses.
function(plait_install_benchmark target)
  plait_install(${target} libexec/plait benchmarks)
endfunction()

plait_install(plait lib library EXPORT plait)
install(DIRECTORY include/ DESTINATION include COMPONENT library)
install(EXPORT plait NAMESPACE plait:: FILE plaitTargets.cmake
  DESTINATION lib/cmake/plait COMPONENT library)
write_basic_package_version_file(plaitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/plaitConfig.cmake ${PROJECT_BINARY_DIR}/plaitConfigVersion.cmake
  DESTINATION lib/cmake/plait COMPONENT library)

if(PLAIT_BUILD_PYTHON)
  # `plait build` compiles every file it finds there, so none may be left from an earlier install.
  install(CODE [[file(REMOVE_RECURSE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/plait/src")]]
    COMPONENT python)
  foreach(folder src/c10d src/bindings/torch)
    install(DIRECTORY ${folder}/ DESTINATION share/plait/${folder} COMPONENT python)
  endforeach()
  foreach(folder learn capi)
    install(DIRECTORY src/${folder}/ DESTINATION share/plait/src/${folder} COMPONENT python
      FILES_MATCHING REGEX "\\.hpp$|/(learn/torch|capi/learn)/[^/]*\\.cpp$")
  endforeach()
  install(FILES src/core/standard_arithmetic.hpp DESTINATION share/plait/src/core COMPONENT python)
  install(FILES cmake/exports.map DESTINATION share/plait COMPONENT python)
  install(FILES src/bindings/signals.hpp DESTINATION share/plait/src/bindings COMPONENT python)
endif()
