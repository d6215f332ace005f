#pragma once

#include <memory>

#include "learn/export/archive.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// An AOTInductor package, for inference. The archive's origin is its path.
std::unique_ptr<Function> open_compiled(const Archive& archive, at::Device device);

}  // namespace plait::learn
