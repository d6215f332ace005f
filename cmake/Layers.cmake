# What every file of the project is compiled with.
add_library(plait_internal INTERFACE)
target_include_directories(plait_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(plait_internal INTERFACE PLAIT_VERSION="${PROJECT_VERSION}")
# No contraction into FMA: every instruction set must give the same bits.
target_compile_options(plait_internal INTERFACE
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -ffp-contract=off -fno-semantic-interposition>)
target_link_libraries(plait_internal INTERFACE Threads::Threads)

add_library(plait SHARED)
add_library(plait::plait ALIAS plait)
# The public headers need less than the sources do, because nvcc stops at C++20.
target_compile_features(plait INTERFACE cxx_std_20)
target_include_directories(plait PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# nodelete: the library has threads and fork handlers, so dlclose must leave it in place.
target_link_options(plait PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_property(TARGET plait PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)

# plait_add_layer(<name> SOURCES <files> [LIBRARIES <outside libraries>]): a part of libplait.
function(plait_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(plait_${name} OBJECT ${arg_SOURCES})
  target_link_libraries(plait_${name} PRIVATE plait_internal fmt::fmt ${arg_LIBRARIES})
  target_link_libraries(plait PRIVATE $<BUILD_INTERFACE:plait_${name}>)
endfunction()

# plait_add_plugin(<name> SOURCES <files> [LIBRARIES <outside libraries>]): loaded when used.
function(plait_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(plait_${name} MODULE ${arg_SOURCES})
  target_link_libraries(plait_${name} PRIVATE plait plait_internal fmt::fmt ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY PLAIT_PLUGINS plait_${name})
  plait_install(plait_${name} lib plugins)
endfunction()

# plait_add_test(<name> SOURCES <files> [LIBRARIES <outside libraries>]): one GoogleTest program.
function(plait_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE
    plait plait_internal fmt::fmt GTest::gmock GTest::gtest_main ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()
