#pragma once

// What the process's groups do when Python is interrupted or exits.

namespace plait::bindings {

/// Makes Ctrl-C end waits on futures, DDP's among them. Torch waits for those in C++, where
/// Python's handler cannot run. Call it only while that handler is Python's default one.
void relay_interrupts();

/// Leaves the groups that still have calls under way, so that no callback enters Python while it
/// finalises. Other exit handlers may go on using the idle ones. Call it without the GIL.
void leave_busy_groups();

/// Leaves the rest, so that their other ranks see a departure and not a death.
void leave_all_groups();

}  // namespace plait::bindings
