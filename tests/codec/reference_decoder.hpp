#pragma once

// docs/formats/codec.md as a short program that shares no code with the library. It expects a valid
// stream, and throws where a checksum or a limit of the format is not kept.

#include <cstddef>
#include <span>
#include <vector>

namespace plait::test {

/// The bytes of the elements, row by row.
std::vector<std::byte> reference_decode(std::span<const std::byte> bytes);

}  // namespace plait::test
