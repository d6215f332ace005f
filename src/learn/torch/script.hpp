#pragma once

#include <string>
#include <string_view>

#include "learn/network.hpp"

namespace plait::learn {

/// A TorchScript module that has these parameters and no method.
std::string write_script_parameters(const Records& tensors, const Attachments& attachments);

Records read_script_tensors(std::string_view bytes);

}  // namespace plait::learn
