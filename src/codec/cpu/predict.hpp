#pragma once

// Between a tile's codes and its residuals, in place. Only the positions before `end` take part.

#include <array>

#include "codec/field.hpp"

namespace plait::codec::cpu {

struct TileWords {
  /// Vectors that hold the left neighbours of the first codes start here.
  alignas(128) std::array<Word, group_values> margin{};
  std::array<Word, tile_values> at;
};

/// The position after the last group that the box touches.
constexpr int end_of(Tile tile, const Box& box) {
  return (tile.position({box.width - 1, box.height - 1, box.depth - 1}) | (group_values - 1)) + 1;
}

int choose_predictor(const Word* codes, Tile tile, const Box& box, Level level, Word origin);

void predict(Word* codes, Tile tile, int end, int predictor, Word origin);

/// Leaves the codes less the origin.
void undo_prediction(Word* residuals, Tile tile, int end, int predictor);

}  // namespace plait::codec::cpu
