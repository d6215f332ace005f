#pragma once

#include <functional>
#include <memory>
#include <string>

#include "c10d/compat.hpp"
#include "plait/comm/engine.hpp"

namespace plait::pytorch {

/// Makes a backend for the ranks that pass the same `name`.
using BackendMaker =
    std::function<c10::intrusive_ptr<c10d::Backend>(const std::string& name, int rank, int size)>;

/// An engine over another c10d backend. It needs `send`, `recv` and `recvAnysource` of CPU byte
/// tensors, receives that may be longer than their message, and `Work::abort`.
std::shared_ptr<Engine> make_backend_engine(BackendMaker make, int rank, int size);

}  // namespace plait::pytorch
