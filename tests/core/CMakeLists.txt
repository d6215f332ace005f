plait_add_test(core SOURCES tensor_test.cpp)
