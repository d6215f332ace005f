add_executable(capi_test calls_test.c codec_test.c errors_test.c harness.c)
set_target_properties(capi_test PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_definitions(capi_test PRIVATE _DEFAULT_SOURCE)
target_compile_options(capi_test PRIVATE -Wpedantic)
target_link_libraries(capi_test PRIVATE plait plait_internal)
add_test(NAME capi COMMAND capi_test)
set_tests_properties(capi PROPERTIES TIMEOUT 300)

if(PLAIT_WITH_TORCH)
  add_executable(capi_learn_test harness.c learn/batches_test.c learn/errors_test.c learn/fixture.c
    learn/host_test.c learn/ranks_test.c learn/state_test.c
    learn/agent_ranks_test.c learn/agents_test.c)
  target_compile_definitions(capi_learn_test PRIVATE _GNU_SOURCE)
  target_link_libraries(capi_learn_test PRIVATE plait::torch plait_internal m)
  add_test(NAME capi_learn COMMAND capi_learn_test)
  set_tests_properties(capi_learn PROPERTIES TIMEOUT 300)
endif()
