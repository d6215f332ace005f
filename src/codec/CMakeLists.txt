find_package(zstd REQUIRED)

plait_add_layer(codec
  SOURCES
    checks.cpp codec.cpp field.cpp grid.cpp header.cpp stream.cpp
    cpu/backend.cpp cpu/chunks.cpp cpu/decode_groups.cpp cpu/encode_groups.cpp
    cpu/lossless.cpp cpu/lossy.cpp cpu/predict.cpp cpu/values.cpp
  LIBRARIES hwy::hwy zstd::libzstd_shared)
# CPUs that have SSSE3 and lack SSE4 take the portable code, which saves compiling for them. The
# kernels keep arrays of vectors, which scalable ones cannot form, so Arm uses NEON.
target_compile_definitions(plait_codec PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3+HWY_SVE+HWY_SVE2+HWY_SVE_256+HWY_SVE2_128+HWY_RVV)")

if(PLAIT_WITH_CUDA)
  add_subdirectory(cuda)
endif()
