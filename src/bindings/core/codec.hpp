#pragma once

#include <nanobind/nanobind.h>

namespace plait::bindings {

void bind_codec(nanobind::module_& module);

}  // namespace plait::bindings
