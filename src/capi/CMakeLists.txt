plait_add_layer(capi SOURCES barrier.cpp calls.cpp codec.cpp comm.cpp core.cpp tensor.cpp work.cpp)
