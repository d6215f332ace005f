/* The C half of codec.f90. An absent optional argument is NULL. */
#include "fortran/descriptors.h"

plait_result_t plait_fortran_max_compressed_bytes(const CFI_cdesc_t* values, size_t* capacity) {
  plait_fortran_layout layout;
  return plait_max_compressed_bytes(plait_tensor_of(values, &layout), capacity);
}

plait_result_t plait_fortran_compress(const CFI_cdesc_t* values, const plait_compression_t* how,
                                      void* stream, size_t capacity, size_t* bytes) {
  plait_fortran_layout layout;
  return plait_compress(plait_tensor_of(values, &layout), *how, stream, capacity, bytes);
}

plait_result_t plait_fortran_decompress(const CFI_cdesc_t* stream, const CFI_cdesc_t* values,
                                        const int64_t* first, const int* threads) {
  plait_fortran_layout layout;
  const plait_tensor_t out = plait_tensor_of(values, &layout);
  const size_t bytes = stream->dim[0].extent < 0 ? 0 : (size_t)stream->dim[0].extent;
  const int most = threads == nullptr ? 0 : *threads;
  if (first == nullptr) return plait_decompress(stream->base_addr, bytes, out, most);
  if (*first < 1) return plait_set_last_error(PLAIT_RESULT_INVALID_USAGE, "first counts from 1");
  return plait_decompress_slice(stream->base_addr, bytes, *first - 1, out, most);
}
