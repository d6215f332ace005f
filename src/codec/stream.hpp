#pragma once

// Whole streams on a given backend, with arguments that have been checked.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "codec/backend.hpp"
#include "codec/header.hpp"

namespace plait::codec {

std::vector<std::int64_t> shape_of(const TensorView& view);

/// Returns the size of the stream. `threads` is for the lossless method, which runs on the CPU.
std::size_t write_stream(Backend& backend, const TensorView& values, std::string_view type_name,
                         std::byte* out, ErrorBound bound, Level level, int threads);

void read_values(Backend& backend, const Header& header, const TensorView& stream,
                 std::int64_t first, const TensorView& out, int threads);

}  // namespace plait::codec
