#pragma once

namespace plait::learn {

/// Tells the default of `threads()` that so many ranks run on this host, launcher or not.
void share_host_with(int ranks);

}  // namespace plait::learn
