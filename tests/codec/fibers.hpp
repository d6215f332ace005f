#pragma once

#include <functional>

#include "codec/gpu/block.hpp"

namespace plait::test {

/// Runs `kernel` as every thread of `blocks` blocks. The operations of codec/gpu/warp.hpp work in
/// it. Each thread is a fiber; several blocks are resident at once, and `seed` shuffles the order
/// in which their threads run, so that a missing barrier shows. Throws if threads wait for others
/// that never come.
void run_blocks(int blocks, unsigned seed, const std::function<void(codec::gpu::Shared&)>& kernel);

}  // namespace plait::test
