plait_add_layer(core
  SOURCES about.cpp error.cpp plugin.cpp settings.cpp stack_trace.cpp tensor.cpp
  LIBRARIES hwy::hwy ${CMAKE_DL_LIBS})
