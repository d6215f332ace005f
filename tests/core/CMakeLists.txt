plait_add_test(core
  SOURCES copy_test.cpp reduce_test.cpp region_test.cpp settings_test.cpp tensor_test.cpp
  LIBRARIES hwy::hwy)
