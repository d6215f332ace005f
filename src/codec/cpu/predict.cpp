#include "codec/cpu/predict.hpp"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/cpu/predict.cpp"
#include <hwy/foreach_target.h>

#include "codec/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {
namespace {

using D = hn::CappedTag<Word, 16>;
using V = hn::Vec<D>;
constexpr int width = static_cast<int>(hn::MaxLanes(D()));

/// A vector of codes at a position, and the codes to their left.
class Neighbours {
 public:
  Neighbours(const Word* codes, Word origin) : codes_(codes), origin_(origin) {}

  [[nodiscard]] HWY_INLINE V here(int position, bool inside) const {
    return inside ? hn::Load(D(), codes_ + position) : hn::Set(D(), origin_);
  }
  [[nodiscard]] HWY_INLINE V left(int position, bool inside, bool starts_row) const {
    const V outside = hn::Set(D(), origin_);
    if (!inside) return outside;
    return hn::IfThenElse(hn::FirstN(D(), starts_row ? 1 : 0), outside,
                          hn::LoadU(D(), codes_ + position - 1));
  }

 private:
  const Word* codes_;
  Word origin_;
};

HWY_INLINE V cost_of(V residual) {
  const hn::Rebind<float, D> reals;
  const auto size = hn::Abs(hn::ConvertTo(reals, hn::BitCast(hn::RebindToSigned<D>(), residual)));
  return hn::ShiftRight<cost_shift>(hn::BitCast(D(), hn::Add(size, hn::Set(reals, 1))));
}

/// The lesser key of the two predictors that agree with `predictor` along y and z.
template <int predictor>
Word best_key(const Neighbours& codes, Tile tile, const int* samples, int count) {
  const D d;
  V without_x = hn::Zero(d);
  V with_x = hn::Zero(d);
  for (int sample = 0; sample < count; ++sample) {
    const Point point = tile.point(samples[sample]);
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += width) {
      V rest = hn::Zero(d);
      V left = hn::Zero(d);
      PLAIT_UNROLL
      for (int corner = 0; corner <= predictor; corner += along_y) {
        if ((corner & ~predictor) != 0) continue;
        const bool up = (corner & along_y) != 0;
        const bool back = (corner & along_z) != 0;
        const bool inside = (!up || point.y > 0) && (!back || point.z > 0);
        const int position =
            samples[sample] + i - (up ? tile.width() : 0) - (back ? tile.area() : 0);
        const V term = codes.here(position, inside);
        const V left_term = codes.left(position, inside, i == 0 && point.x == 0);
        rest = up == back ? hn::Add(rest, term) : hn::Sub(rest, term);
        left = up == back ? hn::Add(left, left_term) : hn::Sub(left, left_term);
      }
      without_x = hn::Add(without_x, cost_of(rest));
      with_x = hn::Add(with_x, cost_of(hn::Sub(rest, left)));
    }
  }
  return std::min(predictor_key(hn::GetLane(hn::SumOfLanes(d, without_x)), predictor),
                  predictor_key(hn::GetLane(hn::SumOfLanes(d, with_x)), predictor + along_x));
}

/// Differences, or running sums, along an axis whose values lie `stride` apart and that starts anew
/// from `origin` every `period`. A group's width of it stays in registers.
template <bool sums>
void walk_columns(Word* codes, int stride, int period, int end, Word origin) {
  const D d;
  for (int first = 0; first < end; first += period) {
    const int last = std::min(first + period, end);
    for (int column = first; column < std::min(first + stride, last); column += group_values) {
      V before[group_values / width];
      for (V& one : before) one = hn::Set(d, origin);
      for (Word* group = codes + column; group < codes + last; group += stride) {
        PLAIT_UNROLL
        for (int i = 0; i < group_values; i += width) {
          V& above = before[i / width];
          const V here = hn::Load(d, group + i);
          const V result = sums ? hn::Add(here, above) : hn::Sub(here, above);
          hn::Store(result, d, group + i);
          above = sums ? result : here;
        }
      }
    }
  }
}

void subtract_rows(Word* codes, int row_width, int end, Word origin) {
  const D d;
  for (int first = end - group_values; first >= 0; first -= group_values) {
    const bool starts_row = (first & (row_width - 1)) == 0;
    PLAIT_UNROLL
    for (int i = group_values - width; i >= 0; i -= width) {
      V left = hn::LoadU(d, codes + first + i - 1);
      if (i == 0 && starts_row) left = hn::IfThenElse(hn::FirstN(d, 1), hn::Set(d, origin), left);
      hn::Store(hn::Sub(hn::Load(d, codes + first + i), left), d, codes + first + i);
    }
  }
}

/// Adds to the upper half of each `2 * half` lanes the last lane of the lower half. Highway 1.0.3
/// cannot slide lanes, so it looks them up.
template <int half>
HWY_INLINE V add_lower_half(V sums) {
  const D d;
  if (half >= width) return sums;
  const V lane = hn::Iota(d, 0);
  const V last_below = hn::Or(hn::AndNot(hn::Set(d, half), lane), hn::Set(d, half - 1));
  const V moved = hn::TableLookupLanes(sums, hn::IndicesFromVec(d, last_below));
  return hn::Add(sums, hn::IfThenElseZero(hn::TestBit(lane, hn::Set(d, half)), moved));
}

HWY_INLINE V running_sums(V sums) {
#if HWY_TARGET != HWY_SCALAR
  sums = hn::Add(sums, hn::ShiftLeftLanes<1>(D(), sums));  // Within each four lanes.
  sums = hn::Add(sums, hn::ShiftLeftLanes<2>(D(), sums));
#endif
  return add_lower_half<8>(add_lower_half<4>(sums));
}

/// Running sums along x, and in the same pass along y if that is wanted.
void sum_rows(Word* codes, Tile tile, int end, bool also_along_y) {
  alignas(64) static constexpr std::array<Word, group_values> zeros{};
  const D d;
  const auto last_lane = hn::IndicesFromVec(d, hn::Set(d, width - 1));
  V carry = hn::Zero(d);
  for (int first = 0; first < end; first += group_values) {
    const Point point = tile.point(first);
    if (point.x == 0) carry = hn::Zero(d);
    const Word* above = also_along_y && point.y > 0 ? codes + first - tile.width() : zeros.data();
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += width) {
      const V sums = running_sums(hn::Load(d, codes + first + i));
      hn::Store(hn::Add(hn::Add(sums, carry), hn::Load(d, above + i)), d, codes + first + i);
      carry = hn::Add(carry, hn::TableLookupLanes(sums, last_lane));
    }
  }
}

}  // namespace

int choose_predictor(const Word* codes, Tile tile, const Box& box, Level level, Word origin) {
  std::array<int, sample_count(Level::small)> samples{};
  const int count = sample_count(level);
  for (int i = 0; i < count; ++i) samples[i] = sample_position(tile, box, i);
  const Neighbours neighbours(codes, origin);
  Word key = std::min(best_key<0>(neighbours, tile, samples.data(), count),
                      best_key<along_y>(neighbours, tile, samples.data(), count));
  // Along an axis of one value, the others tie with one above and so cannot win.
  if (tile.width() < tile_values) {
    key = std::min(key, best_key<along_z>(neighbours, tile, samples.data(), count));
  }
  if (tile.depth() > 1) {
    key = std::min(key, best_key<along_y + along_z>(neighbours, tile, samples.data(), count));
  }
  return static_cast<int>(key % predictor_count);
}

void predict(Word* codes, Tile tile, int end, int predictor, Word origin) {
  // Only the first pass meets codes. The later ones take differences of differences.
  if ((predictor & along_z) != 0) {
    walk_columns<false>(codes, tile.area(), tile_values, end, std::exchange(origin, 0));
  }
  if ((predictor & along_y) != 0) {
    walk_columns<false>(codes, tile.width(), tile.area(), end, std::exchange(origin, 0));
  }
  if ((predictor & along_x) != 0) subtract_rows(codes, tile.width(), end, origin);
}

void undo_prediction(Word* residuals, Tile tile, int end, int predictor) {
  if ((predictor & along_x) != 0) {
    sum_rows(residuals, tile, end, (predictor & along_y) != 0);
  } else if ((predictor & along_y) != 0) {
    walk_columns<true>(residuals, tile.width(), tile.area(), end, 0);
  }
  if ((predictor & along_z) != 0) walk_columns<true>(residuals, tile.area(), tile_values, end, 0);
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::codec::cpu {

HWY_EXPORT(choose_predictor);
HWY_EXPORT(predict);
HWY_EXPORT(undo_prediction);

int choose_predictor(const Word* codes, Tile tile, const Box& box, Level level, Word origin) {
  return HWY_DYNAMIC_DISPATCH(choose_predictor)(codes, tile, box, level, origin);
}

void predict(Word* codes, Tile tile, int end, int predictor, Word origin) {
  HWY_DYNAMIC_DISPATCH(predict)(codes, tile, end, predictor, origin);
}

void undo_prediction(Word* residuals, Tile tile, int end, int predictor) {
  HWY_DYNAMIC_DISPATCH(undo_prediction)(residuals, tile, end, predictor);
}

}  // namespace plait::codec::cpu
#endif
