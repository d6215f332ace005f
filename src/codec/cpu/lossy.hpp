#pragma once

// The functions work like their namesakes in `Backend`.

#include "codec/backend.hpp"

namespace plait::codec::cpu {

std::uint64_t encode_lossy(const Plan& plan, const TensorView& values, std::byte* index,
                           int threads);

std::optional<std::int64_t> decode_lossy(const Plan& plan, const Body& body, std::int64_t first,
                                         const TensorView& out, int threads);

}  // namespace plait::codec::cpu
