add_library(conformance OBJECT
  conformance.cpp conformance_collectives.cpp conformance_compression.cpp
  conformance_faults.cpp conformance_mail.cpp)
target_include_directories(conformance PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(conformance PUBLIC plait plait_internal GTest::gmock)

plait_add_test(comm SOURCES chooser_test.cpp format_test.cpp thread_ranks.cpp threads_test.cpp LIBRARIES conformance)

if(NOT PLAIT_SANITIZE)
  add_library(conformance_module MODULE conformance_module.cpp)
  target_link_libraries(conformance_module PRIVATE conformance)
  set_target_properties(conformance_module PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
