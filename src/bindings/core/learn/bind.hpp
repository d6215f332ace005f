#pragma once

#include <nanobind/nanobind.h>

namespace plait::bindings {

void bind_agent(nanobind::module_& module);
void bind_model(nanobind::module_& module);

}  // namespace plait::bindings
