#pragma once

#include <memory>

#include "c10d/compat.hpp"
#include "plait/comm/engine.hpp"

namespace plait::pytorch {

/// An engine over another c10d backend. It needs `send`, `recv` and `recvAnysource` of CPU byte
/// tensors, receives that may be longer than their message, and `Work::abort`.
std::shared_ptr<Engine> make_backend_engine(c10::intrusive_ptr<c10d::Backend> backend);

}  // namespace plait::pytorch
