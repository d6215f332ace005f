#pragma once

// Byte planes and zstd. The functions work like their namesakes in `Backend`.

#include "codec/header.hpp"

namespace plait::codec::cpu {

std::uint64_t encode_lossless(const Header& header, const TensorView& values, std::byte* index,
                              int threads);

std::optional<std::int64_t> decode_lossless(const Header& header, const Body& body,
                                            std::int64_t first, const TensorView& out, int threads);

}  // namespace plait::codec::cpu
