# The descriptors' layout is the Fortran compiler's, so the C files must read its header.
list(TRANSFORM CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES APPEND /../include OUTPUT_VARIABLE beside)
cmake_path(GET CMAKE_Fortran_COMPILER PARENT_PATH compiler_folder)
find_file(PLAIT_FORTRAN_BINDING ISO_Fortran_binding.h REQUIRED NO_DEFAULT_PATH
  HINTS ${beside} ${compiler_folder}/../include ${compiler_folder}/../include/flang
    ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES})
configure_file(${PLAIT_FORTRAN_BINDING} binding/ISO_Fortran_binding.h COPYONLY)

foreach(family off_policy on_policy)
  configure_file(agents.f90.in ${family}.f90 @ONLY)
endforeach()

# Static, so that a program links libplait_torch only if it learns.
add_library(plait_fortran STATIC
  agents.c batches.c calls.c codec.c descriptors.c
  batches.f90 calls.f90 codec.f90 groups.f90 models.f90 plait.f90 settings.f90 support.f90
  transitions.f90 types.f90 off_policy.f90 on_policy.f90)
add_library(plait::fortran ALIAS plait_fortran)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(plait_fortran PROPERTIES EXPORT_NAME fortran
  Fortran_MODULE_DIRECTORY ${modules} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(plait_fortran SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/binding)
target_include_directories(plait_fortran INTERFACE
  $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:include/fortran>)
target_compile_definitions(plait_fortran PRIVATE PLAIT_NO_MPI)
# -frecursive keeps large local variables on the stack, since any thread may call.
target_compile_options(plait_fortran PRIVATE
  $<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018 -frecursive -Wall -Wextra -Wno-c-binding-type>)
target_link_libraries(plait_fortran PUBLIC plait PRIVATE $<BUILD_INTERFACE:plait_internal>)
# Whether there is a learner is settled where the package is used: see plaitConfig.cmake.
target_link_libraries(plait_fortran INTERFACE $<TARGET_NAME_IF_EXISTS:plait::torch>)

plait_install(plait_fortran lib library EXPORT plait)
install(DIRECTORY ${modules}/ DESTINATION include/fortran COMPONENT library)
