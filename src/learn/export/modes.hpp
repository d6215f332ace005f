#pragma once

#include "learn/export/program.hpp"

namespace plait::learn {

/// Whether some flag of dropout or normalisation is on.
bool was_exported_in_training(const Program::Block& body);

}  // namespace plait::learn
