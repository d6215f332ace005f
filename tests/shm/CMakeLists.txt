plait_add_test(shm SOURCES heap_test.cpp)
