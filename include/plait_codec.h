/* Error-bounded and lossless compression of arrays in host memory. Include plait.h.
 *
 * Any number of threads may call these at once. docs/compression.md is the manual. */
#ifndef PLAIT_CODEC_H
#define PLAIT_CODEC_H

#include "plait_core.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PLAIT_MAX_COMPRESSED_DIM = 64 };

/* All zero means lossless, on all cores. At most one of the bounds may be other than zero. */
typedef struct plait_compression_t {
  double max_error; /* The most that a finite value may change. */
  double rel_error; /* The same, as a fraction of the range of the finite values. */
  bool fast;        /* The level "fast" in place of "small". */
  int threads;      /* The most to use; 0 means one for each core. */
} plait_compression_t;

/* What the header of a stream says. */
typedef struct plait_compressed_info_t {
  plait_datatype_t dtype;
  uint32_t element_bytes;
  int64_t count;
  size_t dim;
  int64_t shape[PLAIT_MAX_COMPRESSED_DIM];
  double max_error;
} plait_compressed_info_t;

/* The capacity that plait_compress needs: at most 1% more than the values, plus a header. */
plait_result_t plait_max_compressed_bytes(plait_tensor_t values, size_t* capacity);

/* Writes a stream to the start of `stream`, and its size to `bytes`. */
plait_result_t plait_compress(plait_tensor_t values, plait_compression_t how, void* stream,
                              size_t capacity, size_t* bytes);

/* These three give PLAIT_RESULT_CORRUPT_DATA for a stream that is cut, damaged or foreign. */
plait_result_t plait_compressed_info(const void* stream, size_t bytes,
                                     plait_compressed_info_t* info);

/* `out` has the stream's dtype and count. After a failure, a part of it may have been written. */
plait_result_t plait_decompress(const void* stream, size_t bytes, plait_tensor_t out, int threads);

/* Fills `out` with the elements from number `first` on, and reads only the chunks around them. */
plait_result_t plait_decompress_slice(const void* stream, size_t bytes, int64_t first,
                                      plait_tensor_t out, int threads);

#ifdef __cplusplus
}
#endif

#endif
