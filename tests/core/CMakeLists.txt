plait_add_test(core
  SOURCES reduce_test.cpp region_test.cpp settings_test.cpp tensor_test.cpp
  LIBRARIES hwy::hwy)
