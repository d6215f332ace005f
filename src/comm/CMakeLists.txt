plait_add_layer(comm
  SOURCES batch.cpp board.cpp call.cpp channel.cpp cluster.cpp cluster_copy.cpp cluster_reduce.cpp
    coding.cpp communicator.cpp chooser.cpp courier.cpp executor.cpp group.cpp host.cpp host_copy.cpp host_reduce.cpp
    job.cpp launch.cpp mailroom.cpp overlap.cpp plan.cpp queue.cpp session.cpp
    socket_bootstrap.cpp sorter.cpp topology.cpp watch.cpp)

if(PLAIT_WITH_MPI)
  plait_add_plugin(mpi
    SOURCES mpi/bootstrap.cpp mpi/engine.cpp mpi/library.cpp
    LIBRARIES MPI::MPI_CXX)
endif()
