#pragma once

#include <memory>

#include "codec/backend.hpp"

namespace plait::codec::cpu {

/// Takes any strides. `threads` is the most it uses; 0 means one for each core.
std::unique_ptr<Backend> make_backend(int threads);

}  // namespace plait::codec::cpu
