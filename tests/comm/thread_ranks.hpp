#pragma once

#include <functional>
#include <vector>

#include "plait/plait.hpp"

namespace plait {

/// Runs `body` on ranks that are threads, so that the sanitizers see both ends of each exchange.
/// Ranks with different numbers in `hosts` talk through an engine in memory.
void run_on_threads(const std::vector<int>& hosts,
                    const std::function<void(const Communicator&)>& body);

}  // namespace plait
