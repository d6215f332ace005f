#pragma once

#include <memory>

#include "learn/runtime.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

std::unique_ptr<Loss> make_loss(const LossSpec& spec, Runtime& runtime, Processor& processor);

}  // namespace plait::learn
