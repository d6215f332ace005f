# Neither library links a learner: `plait bench` loads the one that fits the installed torch.
add_library(learn_timing MODULE peak.cpp rl_timing.c timing.c)
target_include_directories(learn_timing PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(learn_timing PRIVATE
  $<$<COMPILE_LANGUAGE:C>:_POSIX_C_SOURCE=200809L>
  PLAIT_NO_MPI $<TARGET_PROPERTY:plait_learn,COMPILE_DEFINITIONS>)
target_link_libraries(learn_timing PRIVATE plait_internal hwy::hwy)
plait_install_benchmark(learn_timing)

if(PLAIT_WITH_FORTRAN)
  add_library(learn_fortran MODULE fortran_agent_caller.f90 fortran_caller.f90)
  target_link_libraries(learn_fortran PRIVATE plait_fortran)
  plait_install_benchmark(learn_fortran)
endif()
