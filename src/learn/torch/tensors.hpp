#pragma once

// Between Plait's arrays and torch's tensors.

#include <ATen/core/Tensor.h>

#include <optional>

#include "learn/network.hpp"

namespace plait::learn {

at::ScalarType torch_type(DType dtype);
at::Device torch_device(Device device);

/// `opaque` for a type that Plait has no name for.
DType plait_type(at::ScalarType type);

/// Borrows the elements.
at::Tensor tensor_of(const Array& array);

/// Borrows the elements of a tensor that `packed` has returned.
Array array_of(const at::Tensor& tensor);

/// The same values, adjacent and in row-major order. It is a copy only if it has to be.
at::Tensor packed(const at::Tensor& tensor);

Record host_record(const at::Tensor& tensor);

}  // namespace plait::learn
