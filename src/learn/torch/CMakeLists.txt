# libplait_torch. python/plait/_torch_build.py builds the same for a torch that CMake did not see.
if(NOT PLAIT_WITH_TORCH)
  return()
endif()

# All of this folder as one file, because reading torch's headers is most of the work.
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src *.cpp)
list(TRANSFORM parts REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" includes ${parts})
file(CONFIGURE OUTPUT unit.cpp CONTENT "${includes}")
file(GLOB c_functions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/capi/learn/*.cpp)

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(plait_torch SHARED ${CMAKE_CURRENT_BINARY_DIR}/unit.cpp ${c_functions})
add_library(plait::torch ALIAS plait_torch)
set_target_properties(plait_torch PROPERTIES EXPORT_NAME torch)
list(TRANSFORM TORCH_HEADERS PREPEND -isystem OUTPUT_VARIABLE torch_flags)
# Torch has the arithmetic, so the optimizer's dearest passes would gain nothing here.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/unit.cpp PROPERTIES
  COMPILE_OPTIONS "${torch_flags};${OpenMP_CXX_FLAGS};$<$<CONFIG:Release>:-O1>")
target_link_libraries(plait_torch PUBLIC plait PRIVATE $<BUILD_INTERFACE:plait_internal>
  ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY} ${OpenMP_CXX_LIB_NAMES})
target_link_options(plait_torch PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_property(TARGET plait_torch PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

plait_install(plait_torch lib torch EXPORT plait_torch)
# CMake would leave out a folder within the checkout, such as one in .venv.
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_libraries)
set_property(TARGET plait_torch APPEND PROPERTY INSTALL_RPATH ${torch_libraries})
install(EXPORT plait_torch NAMESPACE plait:: FILE plaitTorchTargets.cmake
  DESTINATION lib/cmake/plait COMPONENT torch)
# The Python package uses the library only beside the torch that this file describes.
file(GENERATE OUTPUT libplait_torch.txt CONTENT "${TORCH_IDENTITY}")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libplait_torch.txt DESTINATION lib COMPONENT torch)
