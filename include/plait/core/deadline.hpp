#pragma once

#include <chrono>
#include <optional>

namespace plait {

using Seconds = std::chrono::duration<double>;

/// Empty means the default of the object that is called.
using Timeout = std::optional<Seconds>;

/// A wait that has lasted a while calls the hook every 50 ms, on the caller's thread and never on
/// one of Plait's own. Whatever the hook throws ends the wait and reaches the caller unchanged.
/// This is how Python hears Ctrl-C.
using InterruptHook = void (*)();
void set_interrupt_hook(InterruptHook hook) noexcept;

}  // namespace plait
