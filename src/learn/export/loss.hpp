#pragma once

#include <memory>
#include <string>

#include "learn/network.hpp"
#include "learn/processor.hpp"

namespace plait::learn {

/// A loss from a function of outputs, labels and extra arguments that gives one number.
std::unique_ptr<Loss> loss_from(std::unique_ptr<Network> function, std::string origin,
                                Processor& processor);

}  // namespace plait::learn
