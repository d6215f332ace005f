#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>

#include <memory>

namespace plait::pytorch {

/// Hands out memory from `allocate_shared`.
std::shared_ptr<c10::Allocator> shared_allocator();

/// An uninitialised CPU tensor in shared memory, which stays there when it is resized.
at::Tensor empty_shared(at::IntArrayRef shape, at::ScalarType dtype);

}  // namespace plait::pytorch
