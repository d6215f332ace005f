plait_add_layer(core
  SOURCES about.cpp copy.cpp error.cpp interrupt.cpp plugin.cpp reduce.cpp reduce_op.cpp reduce_scalar.cpp
    region.cpp settings.cpp stack_trace.cpp tensor.cpp
  LIBRARIES hwy::hwy ${CMAKE_DL_LIBS})
