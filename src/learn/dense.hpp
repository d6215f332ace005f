#pragma once

#include <memory>

#include "learn/runtime.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// A built-in network, with all weights zero.
std::unique_ptr<Network> make_dense(const DenseSpec& spec, DType dtype, Runtime& runtime,
                                    Processor& processor);

/// First weights for it, drawn as torch.nn.Linear draws them.
Records draw_dense_weights(const DenseSpec& spec, Runtime& runtime);

}  // namespace plait::learn
