find_package(zstd REQUIRED)

plait_add_test(codec
  SOURCES
    emulated_gpu_test.cpp fibers.cpp golden_test.cpp gpu_suite.cpp guarantee_test.cpp interface_test.cpp
    reference_decoder.cpp samples.cpp
  LIBRARIES hwy::hwy zstd::libzstd_shared)
set_source_files_properties(golden_test.cpp PROPERTIES
  COMPILE_DEFINITIONS GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
# The kernels are large, and the emulator's time goes into switching fibers.
set_source_files_properties(emulated_gpu_test.cpp PROPERTIES COMPILE_OPTIONS "-O1;-DPLAIT_UNROLL=")

if(PLAIT_WITH_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(codec_test PRIVATE cuda_test.cpp)
  target_link_libraries(codec_test PRIVATE CUDA::cudart_static)
  add_dependencies(codec_test plait_cuda)
endif()

# docs/formats/codec.md says how to run it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND PLAIT_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(codec_fuzzer fuzzer.cpp)
  target_link_libraries(codec_fuzzer PRIVATE plait plait_internal)
  target_link_options(codec_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
