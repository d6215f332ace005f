#pragma once

#include "bindings/core/array.hpp"

namespace plait::bindings {

/// Views an object that has `__dlpack__`, in host or CUDA memory.
Array borrow_dlpack(nb::handle value, const char* name);

}  // namespace plait::bindings
