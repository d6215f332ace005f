#pragma once

#include <memory>

#include "learn/export/archive.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// A file of torch.export.save.
std::unique_ptr<Function> open_exported(Archive archive, at::Device device);

}  // namespace plait::learn
