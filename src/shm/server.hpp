#pragma once

#include <cstdint>
#include <string>

namespace plait::shm {

/// Where peers on this host reach this process. The first call starts the thread that holds their
/// connections and hands them the segments they ask for.
std::uint64_t own_address();

std::string socket_name(std::uint64_t address);

}  // namespace plait::shm
