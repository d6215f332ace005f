#pragma once

// All that uses NumPy's C interface, which costs a few nanoseconds where DLPack costs hundreds.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "bindings/core/array.hpp"

namespace plait::bindings {

/// Must come before any other function of this header.
void import_numpy();

/// Whether `value` is a NumPy array or scalar.
bool is_numpy(nb::handle value);

Array borrow_numpy(nb::handle value, Access access, const char* name);
Array borrow_buffer(nb::handle value, Access access, const char* name);

/// Uninitialised row-major arrays. The dtypes that NumPy lacks come from ml_dtypes.
nb::object new_numpy_array(DType dtype, std::span<const std::int64_t> shape);
nb::object new_numpy_array(nb::handle numpy_array_with_dtype, std::span<const std::int64_t> shape);

/// A writable uint8 array that shares the ownership of `memory`.
nb::object numpy_bytes(std::shared_ptr<void> memory, std::size_t bytes);

}  // namespace plait::bindings
