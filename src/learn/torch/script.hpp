#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "learn/export/archive.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// A TorchScript module that has these parameters and no method.
std::string write_script_parameters(const Records& tensors, const Attachments& attachments);

Records read_script_tensors(std::string_view bytes);

/// `archive` is what `bytes` holds.
std::unique_ptr<Function> open_script(std::string_view bytes, const Archive& archive,
                                      at::Device device);

}  // namespace plait::learn
