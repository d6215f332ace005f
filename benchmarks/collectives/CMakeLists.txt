# The timing loop knows no MPI. `plait bench` links it with one file of peers/ for each MPI.
add_library(collective_timing SHARED gate.cpp plait_contender.cpp timing.cpp workload.cpp)
target_link_libraries(collective_timing PRIVATE plait plait_internal)
plait_install_benchmark(collective_timing)
install(DIRECTORY peers DESTINATION libexec/plait COMPONENT benchmarks)

if(PLAIT_WITH_MPI)
  # Not installed: it gives this file the project's warnings and lint.
  add_executable(collective_timing_mpi peers/mpi_main.cpp)
  target_link_libraries(collective_timing_mpi PRIVATE collective_timing plait_internal MPI::MPI_C)
endif()
