#include "learn/cpu/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "core/fail.hpp"
#include "core/small_float.hpp"
#include "core/standard_arithmetic.hpp"

namespace plait::learn::cpu {
namespace {

/// Elements pass through a buffer of this length, so each type needs only a way in and a way out.
constexpr std::int64_t run_length = 256;

template <class T>
struct Number {
  using Stored = T;
  static T widen(T value) { return value; }

  template <class Wide>
  static T narrow(Wide value) {
    if constexpr (std::is_integral_v<T> && !std::is_integral_v<Wide>) {
      using Limits = std::numeric_limits<T>;
      if (std::isnan(value)) return 0;
      if (value <= static_cast<Wide>(Limits::min())) return Limits::min();
      if (value >= static_cast<Wide>(Limits::max())) return Limits::max();
    }
    return static_cast<T>(value);
  }
};

struct Truth {
  using Stored = std::uint8_t;
  static Stored widen(Stored value) { return value != 0 ? 1 : 0; }
  static Stored narrow(auto value) { return value != 0 ? 1 : 0; }
};

template <class Visit>
void with_format(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float32:
      return visit(Number<float>());
    case DType::float64:
      return visit(Number<double>());
    case DType::float16:
      return visit(Float16());
    case DType::bfloat16:
      return visit(BFloat16());
    case DType::int32:
      return visit(Number<std::int32_t>());
    case DType::int64:
      return visit(Number<std::int64_t>());
    case DType::uint8:
      return visit(Number<std::uint8_t>());
    case DType::boolean:
      return visit(Truth());
    default:
      fail(ErrorCode::invalid_argument,
           "{} cannot be converted; use float32, float64, float16, bfloat16, int32, int64, uint8 "
           "or bool",
           info(dtype).name);
  }
}

bool overlap(const void* a, std::size_t a_bytes, const void* b, std::size_t b_bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return first < second + b_bytes && second < first + a_bytes;
}

/// `change(values, count)` sees each run on its way.
template <class Wide, class Change>
void pass_through(const Array& from, const Array& to, const Change& change) {
  const StandardArithmetic arithmetic;
  std::vector<std::byte> spare;
  const bool in_place = from.data == to.data && from.dtype == to.dtype;
  const void* source = from.data;
  if (!in_place && overlap(from.data, from.bytes(), to.data, to.bytes())) {
    spare.resize(from.bytes());
    source = std::memcpy(spare.data(), from.data, from.bytes());
  }
  std::array<Wide, run_length> run;
  const std::int64_t size = from.count();
  for (std::int64_t first = 0; first < size; first += run_length) {
    const std::int64_t count = std::min(run_length, size - first);
    with_format(from.dtype, [&]<class Format>(Format) {
      const auto* values = static_cast<const Format::Stored*>(source) + first;
      for (std::int64_t i = 0; i < count; ++i) run[i] = static_cast<Wide>(Format::widen(values[i]));
    });
    change(run.data(), count);
    with_format(to.dtype, [&]<class Format>(Format) {
      auto* values = static_cast<Format::Stored*>(to.data) + first;
      for (std::int64_t i = 0; i < count; ++i) values[i] = Format::narrow(run[i]);
    });
  }
}

}  // namespace

void convert(const Array& from, const Array& to) {
  const auto keep = [](auto* /*values*/, std::int64_t /*count*/) {};
  if (from.dtype == to.dtype) {
    if (from.count() > 0) std::memmove(to.data, from.data, from.bytes());
  } else if (is_float(from.dtype)) {
    pass_through<double>(from, to, keep);
  } else {
    pass_through<std::int64_t>(from, to, keep);
  }
}

void copy_matrix(DType dtype, const Matrix& from, const Matrix& to) {
  if (from.rows == 0 || from.columns == 0) return;
  const std::size_t element = info(dtype).bytes;
  const auto reach = [&](const Matrix& matrix) {
    return ((from.rows - 1) * matrix.stride + from.columns) * element;
  };
  const std::size_t row_bytes = from.columns * element;
  const auto* source = static_cast<const std::byte*>(from.data);
  std::size_t step = from.stride * element;
  std::vector<std::byte> spare;
  if (overlap(from.data, reach(from), to.data, reach(to))) {
    spare.resize(from.rows * row_bytes);
    copy_matrix(dtype, from, {spare.data(), from.rows, from.columns, from.columns});
    source = spare.data();
    step = row_bytes;
  }
  for (std::int64_t row = 0; row < from.rows; ++row) {
    std::memcpy(static_cast<std::byte*>(to.data) + row * to.stride * element, source + row * step,
                row_bytes);
  }
}

void map_affinely(const Array& from, const Affine& map, const Array& to) {
  const std::int64_t channels = std::ssize(map.factor);
  const std::int64_t repeat = channels == 1 ? from.count() : map.repeat;
  std::int64_t channel = 0;
  std::int64_t repeated = 0;
  pass_through<double>(from, to, [&](double* values, std::int64_t left) {
    while (left > 0) {
      const double* before = &map.before[channel];
      const double* factor = &map.factor[channel];
      const double* after = &map.after[channel];
      const std::int64_t count =
          std::min(left, repeat == 1 ? channels - channel : repeat - repeated);
      if (repeat == 1) {
        for (std::int64_t i = 0; i < count; ++i) {
          values[i] = (values[i] - before[i]) * factor[i] + after[i];
        }
        channel += count;
      } else {
        for (std::int64_t i = 0; i < count; ++i)
          values[i] = (values[i] - *before) * *factor + *after;
        repeated = (repeated + count) % repeat;
        if (repeated == 0) ++channel;
      }
      if (channel == channels) channel = 0;
      values += count;
      left -= count;
    }
  });
}

}  // namespace plait::learn::cpu
