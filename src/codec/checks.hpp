#pragma once

// Refusals that the codec shares with the calls that compress through it.

#include "plait/codec/codec.hpp"

namespace plait::codec {

void check_bound(ErrorBound bound, DType dtype);
void check_level(Level level);

}  // namespace plait::codec
