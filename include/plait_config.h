/* The version, and what Plait's headers take from MPI and CUDA where those are installed. */
#ifndef PLAIT_CONFIG_H
#define PLAIT_CONFIG_H

#define PLAIT_MAJOR 0
#define PLAIT_MINOR 1
#define PLAIT_PATCH 0

/* Whether the calls that learn take pointers to GPU memory. */
#ifndef PLAIT_ENABLE_GPU
#define PLAIT_ENABLE_GPU 0
#endif

#ifdef __has_include
#define PLAIT_HAS_INCLUDE(header) __has_include(header)
#else
#define PLAIT_HAS_INCLUDE(header) 0
#endif

/* With CUDA's own definition, its headers may come before or after this one. */
#if PLAIT_ENABLE_GPU
#include <cuda_runtime.h>
#elif PLAIT_HAS_INCLUDE(<cuda_runtime_api.h>) || PLAIT_HAS_INCLUDE(<cuda_runtime.h>)
typedef struct CUstream_st* cudaStream_t;
#else
typedef void* cudaStream_t;
#endif

/* Define PLAIT_NO_MPI to keep mpi.h out. MPI's old C++ bindings are left out in any case, since
 * they would make a program that never uses MPI link it. */
#if !defined(PLAIT_NO_MPI) && !defined(MPI_VERSION) && PLAIT_HAS_INCLUDE(<mpi.h>)
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>
#endif

#endif
