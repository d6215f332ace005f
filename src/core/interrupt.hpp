#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "plait/core/deadline.hpp"

namespace plait {

using Clock = std::chrono::steady_clock;

/// How often a long wait looks for interrupts, dead peers and its deadline.
inline constexpr Seconds check_interval{0.05};

/// Runs the interrupt hook, which may throw. Does nothing on Plait's own threads.
void poll_interrupt();

/// Starts one of Plait's own threads. Signals never go to it.
std::thread start_thread(const char* name, std::function<void()> body);

bool on_own_thread() noexcept;

/// Joins, unless this is that very thread.
void join_thread(std::thread& thread);

/// Throws unless the timeout is positive.
Seconds checked_timeout(Seconds timeout);

}  // namespace plait
