# Machine code for Hopper, and PTX that the driver translates for every other GPU from Ampere on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-virtual 90-real CACHE STRING "The GPUs to compile for")
endif()
enable_language(CUDA)

plait_add_plugin(cuda SOURCES plugin.cu)
# With the static runtime, the plug-in loads on a machine that has no CUDA, and can say so.
set_target_properties(plait_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
target_link_options(plait_cuda PRIVATE LINKER:--exclude-libs,ALL)
# No contraction into FMA: the bytes must be the CPU's.
target_compile_options(plait_cuda PRIVATE --expt-relaxed-constexpr --fmad=false)
