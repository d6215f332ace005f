find_package(zstd REQUIRED)

plait_add_test(codec
  SOURCES
    emulated_gpu_test.cpp fibers.cpp gpu_suite.cpp guarantee_test.cpp interface_test.cpp
    reference_decoder.cpp samples.cpp
  LIBRARIES hwy::hwy zstd::libzstd_shared)
# The kernels are large, and the emulator's time goes into switching fibers.
set_source_files_properties(emulated_gpu_test.cpp PROPERTIES COMPILE_OPTIONS -O1)

if(PLAIT_WITH_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(codec_test PRIVATE cuda_test.cpp)
  target_link_libraries(codec_test PRIVATE CUDA::cudart_static)
  add_dependencies(codec_test plait_cuda)
endif()
