#pragma once

#include <nanobind/nanobind.h>

#include "plait/codec/codec.hpp"

namespace plait::bindings {

Level parse_level(nanobind::handle value);

void bind_codec(nanobind::module_& module);

}  // namespace plait::bindings
