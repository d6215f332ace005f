#pragma once

// Python arrays as tensor views. Everything here needs the GIL.

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plait/core/tensor.hpp"

namespace plait::bindings {

namespace nb = nanobind;

enum class Access : bool { read, write };

/// A view of a NumPy array, a DLPack array or a buffer.
struct Array {
  TensorView view;
  nb::object source;  ///< What the user passed.
  nb::object owner;   ///< Keeps the view valid: a NumPy array or a DLPack capsule.

  [[nodiscard]] std::vector<std::int64_t> shape() const;
};

/// Views `value`, which errors call `name`. An array that is written is never copied; one that is
/// read is copied only if its bytes are swapped.
Array borrow_array(nb::handle value, Access access, const char* name);

/// An uninitialised row-major array with the dtype of `like`. It is a torch tensor if `like` is
/// one, and otherwise a NumPy array.
nb::object new_array_like(const Array& like, std::span<const std::int64_t> shape);

/// A type that is only moved. Ranks whose `spelling` differs get a mismatch.
ElementType opaque_type(std::size_t bytes, std::string_view spelling);

}  // namespace plait::bindings
