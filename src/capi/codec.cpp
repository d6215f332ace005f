#include "plait/codec/codec.hpp"

#include <algorithm>
#include <cstddef>

#include "capi/barrier.hpp"
#include "capi/compression.hpp"
#include "capi/tensor.hpp"
#include "codec/header.hpp"
#include "plait_codec.h"

using plait::Compressed;
using plait::capi::bound_of;
using plait::capi::guarded;
using plait::capi::level_of;
using plait::capi::required;
using plait::capi::to_view;

static_assert(PLAIT_MAX_COMPRESSED_DIM == plait::codec::max_rank);

namespace {

Compressed open_stream(const void* stream, size_t bytes, int threads) {
  return Compressed({static_cast<const std::byte*>(stream), bytes}, {.threads = threads});
}

}  // namespace

plait_result_t plait_max_compressed_bytes(plait_tensor_t values, size_t* capacity) {
  return guarded([&] { required(capacity, "capacity") = max_compressed_bytes(to_view(values)); });
}

plait_result_t plait_compress(plait_tensor_t values, plait_compression_t how, void* stream,
                              size_t capacity, size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") = 0;
    *bytes = compress(to_view(values), {static_cast<std::byte*>(stream), capacity}, bound_of(how),
                      level_of(how), {.threads = how.threads});
  });
}

plait_result_t plait_compressed_info(const void* stream, size_t bytes,
                                     plait_compressed_info_t* info) {
  return guarded([&] {
    const Compressed compressed = open_stream(stream, bytes, 0);
    required(info, "info") = {.dtype = plait::capi::from_dtype(compressed.type().dtype),
                              .element_bytes = compressed.type().bytes,
                              .count = compressed.count(),
                              .dim = compressed.shape().size(),
                              .shape = {},
                              .max_error = compressed.max_error()};
    std::ranges::copy(compressed.shape(), info->shape);
  });
}

plait_result_t plait_decompress(const void* stream, size_t bytes, plait_tensor_t out, int threads) {
  return guarded([&] { open_stream(stream, bytes, threads).decompress(to_view(out)); });
}

plait_result_t plait_decompress_slice(const void* stream, size_t bytes, int64_t first,
                                      plait_tensor_t out, int threads) {
  return guarded(
      [&] { open_stream(stream, bytes, threads).decompress_slice(first, to_view(out)); });
}
