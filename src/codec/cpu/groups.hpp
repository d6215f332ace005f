#pragma once

// Between a chunk's residuals and its modes, planes and bit section.

#include "codec/chunk_parts.hpp"
#include "codec/cpu/prefetch.hpp"

namespace plait::codec::cpu {

/// How far beyond its end a chunk may be written or read: whole vectors need no branches.
inline constexpr int spare_words = group_values;

/// Codes `groups` groups, sets the descriptor's modes, and returns the number of words. `residuals`
/// is overwritten.
int encode_groups(Level level, Word* residuals, int groups, Descriptor& descriptor, Word* out,
                  TilePrefetcher next);

/// Returns false if the words make no sense.
bool decode_groups(Level level, const Word* words, const ChunkParts& parts, int groups,
                   Word* residuals, TilePrefetcher next);

/// Copies words, which need not be aligned, and returns the sum of their checksum terms.
Word copy_and_sum(void* target, const void* source, int words);

}  // namespace plait::codec::cpu
