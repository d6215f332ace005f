target_sources(plait_learn PRIVATE
  activate.cpp convert.cpp elementwise.cpp processor.cpp product.cpp sampling.cpp)
# That leaves AVX-512, AVX2, NEON and portable code. The kernels keep arrays of vectors, which
# scalable ones cannot form, and use nothing that later versions of AVX-512 have added.
target_compile_definitions(plait_learn PRIVATE "HWY_DISABLED_TARGETS=\
((HWY_AVX3-1)+HWY_SSE4+HWY_SSSE3+HWY_SVE+HWY_SVE2+HWY_SVE_256+HWY_SVE2_128+HWY_RVV)")
