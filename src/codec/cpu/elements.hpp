#pragma once

// Elements of a view with any strides, by their number.

#include <cstddef>
#include <cstdint>

#include "core/region.hpp"

namespace plait::codec::cpu {

/// Whether the view is an ordinary C array of its type: contiguous and aligned.
inline bool is_plain(const TensorView& view) {
  return view.contiguous() &&
         reinterpret_cast<std::uintptr_t>(view.data()) % view.type().bytes == 0;
}

/// For a contiguous view.
inline std::byte* address(const TensorView& view, std::int64_t element) {
  return static_cast<std::byte*>(view.data()) + element * view.type().bytes;
}

inline Region elements(const TensorView& view, std::int64_t first, std::int64_t count) {
  return Region(view).slice(first * view.type().bytes, count * view.type().bytes);
}

}  // namespace plait::codec::cpu
