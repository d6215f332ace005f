#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "learn/runtime.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// A loss is not trained, and has no seed: it draws from torch's generator.
enum class Role : std::uint8_t { network, loss };

/// To be called in a `TorchScope`.
std::unique_ptr<Network> make_network(std::unique_ptr<Function> function, const std::string& origin,
                                      Role role, Runtime& runtime, Processor& processor);

}  // namespace plait::learn
