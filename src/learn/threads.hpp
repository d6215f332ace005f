#pragma once

namespace plait::learn {

/// Tells the default of `threads()` that so many ranks run on this host, launcher or not.
void share_host_with(int ranks);

/// The most that it has been told, or that a launcher says.
int ranks_on_host();

}  // namespace plait::learn
