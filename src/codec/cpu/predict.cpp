#include "codec/cpu/predict.hpp"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/cpu/predict.cpp"
#include <hwy/foreach_target.h>

#include "codec/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {
namespace {

using D = hn::CappedTag<Word, 16>;
using V = hn::Vec<D>;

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
    for (int i = 0; i < group_values; i += lanes(d)) {
      V rest = hn::Zero(d);
      V left = hn::Zero(d);
      for (int corner = 0; corner <= predictor; corner += along_y) {
        if ((corner & ~predictor) != 0) continue;
        const bool up = (corner & along_y) != 0;
        const bool back = (corner & along_z) != 0;
        const bool inside = (!up || point.y > 0) && (!back || point.z > 0);
        const int position =
            samples[sample] + i - (up ? tile.width() : 0) - (back ? tile.area() : 0);
        const V term = codes.here(position, inside);
        const V left_term = codes.left(position, inside, point.x + i == 0);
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

/// Differences along an axis whose values lie `stride` apart and that starts anew every `period`.
void subtract_columns(Word* codes, int stride, int period, int end) {
  const D d;
  for (int first = 0; first < end; first += period) {
    for (int i = std::min(first + period, end) - lanes(d); i >= first + stride; i -= lanes(d)) {
      hn::Store(hn::Sub(hn::Load(d, codes + i), hn::Load(d, codes + i - stride)), d, codes + i);
    }
  }
}

void sum_columns(Word* codes, int stride, int period, int end) {
  const D d;
  for (int first = 0; first < end; first += period) {
    for (int i = first + stride; i < std::min(first + period, end); i += lanes(d)) {
      hn::Store(hn::Add(hn::Load(d, codes + i), hn::Load(d, codes + i - stride)), d, codes + i);
    }
  }
}

void subtract_rows(Word* codes, int width, int end) {
  const D d;
  const auto first_lane = hn::FirstN(d, 1);
  for (int i = end - lanes(d); i >= 0; i -= lanes(d)) {
    V left = hn::LoadU(d, codes + i - 1);
    if ((i & (width - 1)) == 0) left = hn::IfThenZeroElse(first_lane, left);
    hn::Store(hn::Sub(hn::Load(d, codes + i), left), d, codes + i);
  }
}

/// Adds to each lane the one `distance` below it. Highway 1.0.3 cannot slide lanes, so it looks
/// them up.
template <int distance>
HWY_INLINE V add_lanes_below(V sums) {
  const D d;
  if (distance >= lanes(d)) return sums;
  const V below = hn::And(hn::Iota(d, 16 - distance), hn::Set(d, lanes(d) - 1));
  const V moved = hn::TableLookupLanes(sums, hn::IndicesFromVec(d, below));
  return hn::Add(sums, hn::IfThenZeroElse(hn::FirstN(d, distance), moved));
}

void sum_rows(Word* codes, int width, int end) {
  const D d;
  const auto last_lane = hn::IndicesFromVec(d, hn::Set(d, lanes(d) - 1));
  for (int first = 0; first < end; first += width) {
    V carry = hn::Zero(d);
    for (int i = first; i < std::min(first + width, end); i += lanes(d)) {
      const V sums = add_lanes_below<8>(
          add_lanes_below<4>(add_lanes_below<2>(add_lanes_below<1>(hn::Load(d, codes + i)))));
      hn::Store(hn::Add(sums, carry), d, codes + i);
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
  const Word key = std::min({best_key<0>(neighbours, tile, samples.data(), count),
                             best_key<along_y>(neighbours, tile, samples.data(), count),
                             best_key<along_z>(neighbours, tile, samples.data(), count),
                             best_key<along_y + along_z>(neighbours, tile, samples.data(), count)});
  return static_cast<int>(key % predictor_count);
}

void predict(Word* codes, Tile tile, int end, int predictor, Word origin) {
  const D d;
  for (int i = 0; origin != 0 && i < end; i += lanes(d)) {
    hn::Store(hn::Sub(hn::Load(d, codes + i), hn::Set(d, origin)), d, codes + i);
  }
  if ((predictor & along_z) != 0) subtract_columns(codes, tile.area(), tile_values, end);
  if ((predictor & along_y) != 0) subtract_columns(codes, tile.width(), tile.area(), end);
  if ((predictor & along_x) != 0) subtract_rows(codes, tile.width(), end);
}

void undo_prediction(Word* residuals, Tile tile, int end, int predictor) {
  if ((predictor & along_x) != 0) sum_rows(residuals, tile.width(), end);
  if ((predictor & along_y) != 0) sum_columns(residuals, tile.width(), tile.area(), end);
  if ((predictor & along_z) != 0) sum_columns(residuals, tile.area(), tile_values, end);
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
