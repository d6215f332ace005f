plait_add_layer(shm
  SOURCES bell.cpp descriptor.cpp heap.cpp peer.cpp segment.cpp server.cpp socket.cpp)
