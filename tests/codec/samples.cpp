#include "codec/samples.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "codec/cpu/backend.hpp"
#include "codec/header.hpp"
#include "core/small_float.hpp"

namespace plait::test {
namespace {

using Random = std::mt19937_64;

constexpr double infinity = std::numeric_limits<double>::infinity();

std::uint64_t to_bits(DType dtype, double value) {
  if (dtype == DType::float64) return std::bit_cast<std::uint64_t>(value);
  const auto single = static_cast<float>(value);
  if (dtype == DType::float16) return Float16::narrow(single);
  return std::bit_cast<std::uint32_t>(single) >> (dtype == DType::bfloat16 ? 16 : 0);
}

double from_bits(DType dtype, std::uint64_t bits) {
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (dtype == DType::float16) return Float16::widen(bits);
  return std::bit_cast<float>(
      static_cast<std::uint32_t>(bits << (dtype == DType::bfloat16 ? 16 : 0)));
}

std::uint64_t bits_at(const Bytes& bytes, DType dtype, std::size_t element) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[element * info(dtype).bytes], info(dtype).bytes);
  return bits;
}

/// Exactly: the two-sum gives what the subtraction lost.
bool within(double a, double b, double bound) {
  const double difference = a - b;
  if (std::abs(difference) != bound) return std::abs(difference) < bound;
  const double a_part = difference + b;
  const double lost = (a - a_part) + ((a_part - difference) - b);
  return lost == 0 || (lost < 0) != (difference < 0);
}

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

/// From -1 to 1. The standard distributions differ from one library to the next.
double uniform(Random& random) { return std::ldexp(static_cast<double>(random() >> 11), -52) - 1; }

std::vector<std::int64_t> random_shape(Random& random) {
  const auto up_to = [&](int most) { return static_cast<std::int64_t>(1 + random() % most); };
  return pick<std::vector<std::int64_t>>(random, {{},
                                                  {up_to(70)},
                                                  {up_to(9000)},
                                                  {8192},
                                                  {up_to(40), up_to(600)},
                                                  {up_to(200), up_to(70)},
                                                  {32, 256},
                                                  {64, 128},
                                                  {8, 32, 32},
                                                  {4, 32, 64},
                                                  {up_to(9), 20 + up_to(20), 20 + up_to(50)},
                                                  {up_to(20), up_to(20), 32},
                                                  {up_to(5), 1, up_to(30), up_to(30), up_to(3)}});
}

/// Around 1 in size.
std::vector<double> random_values(Random& random, std::span<const std::int64_t> shape) {
  std::vector<double> values(
      std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}));
  const double noise = pick(random, {0.0, 0.0, 1e-3, 1.0});
  const double offset = pick(random, {0.0, 0.0, 0.0, 3.0, -500.0});
  const double smooth = pick(random, {0.0, 1.0, 1.0});
  const unsigned spike_every = pick(random, {3U, 12U, 100U, 1U << 30, 1U << 30});
  const double spike = pick(random, {0.02, 0.2, 3.0, 1e4});
  for (std::size_t i = 0; i < values.size(); ++i) {
    double wave = smooth;
    auto rest = static_cast<std::int64_t>(i);
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      wave *= std::cos(0.3 + static_cast<double>(rest % shape[axis]) / 9);
    }
    values[i] = offset + wave + noise * uniform(random) * uniform(random);
    if (random() % spike_every == 0) values[i] += spike * uniform(random);
  }
  return values;
}

/// Overwrites stretches with values that no grid holds, or with any bits at all.
void add_oddities(Random& random, Sample& sample) {
  const std::size_t size = info(sample.dtype).bytes;
  const std::size_t count = sample.bytes.size() / size;
  const std::uint64_t greatest = to_bits(sample.dtype, infinity) - 1;
  for (int stretch = pick(random, {0, 0, 1, 20}); stretch > 0 && count > 0; --stretch) {
    const bool any_bits = random() % 3 == 0;
    const auto same = pick<std::uint64_t>(
        random, {greatest, greatest + 1, greatest + 2, ~std::uint64_t{0},
                 to_bits(sample.dtype, -infinity), to_bits(sample.dtype, -0.0), 1});
    const std::size_t first = random() % count;
    const std::size_t end =
        std::min(count, first + pick<std::size_t>(random, {1, 1, 5, 70, 70, 5000}));
    for (std::size_t i = first; i < end; ++i) {
      const std::uint64_t bits = any_bits ? random() : same;
      std::memcpy(&sample.bytes[i * size], &bits, size);
    }
  }
}

}  // namespace

std::string Sample::describe() const {
  return fmt::format("{} {}, {} bound {}, level {}", info(dtype).name, shape,
                     bound.is_relative ? "relative" : "absolute", bound.value,
                     static_cast<int>(level));
}

Sample make_sample(DType dtype, std::vector<std::int64_t> shape, std::span<const double> values,
                   ErrorBound bound, Level level) {
  const std::size_t size = info(dtype).bytes;
  Sample sample{dtype, std::move(shape), Bytes(values.size() * size), bound, level};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = to_bits(dtype, values[i]);
    std::memcpy(&sample.bytes[i * size], &bits, size);
  }
  return sample;
}

Sample random_sample(unsigned seed) {
  Random random(~seed);
  return random_sample(seed, random_shape(random));
}

Sample random_sample(unsigned seed, std::vector<std::int64_t> shape) {
  Random random(seed);
  const DType dtype = float_types[seed % 4];
  const int least = std::ilogb(from_bits(dtype, 1));
  const int greatest = std::ilogb(from_bits(dtype, to_bits(dtype, infinity) - 1));
  const int exponent = pick(random, {0, 0, 0, 0, -7, 5, least + 12, greatest - 1});
  std::vector<double> values = random_values(random, shape);
  for (double& value : values) value = std::ldexp(value, exponent);
  const double share =
      pick(random, {1.0, 0.25, 0.1, 0.1, 0.01, 0.01, 0x1p-8, 1e-3, 1e-4, 1e-5, 1e-7, 1e-9, 1e-30});
  const ErrorBound bound = random() % 4 == 0 ? ErrorBound::relative(share)
                                             : ErrorBound::absolute(std::ldexp(share, exponent));
  Sample sample = make_sample(dtype, std::move(shape), values, bound,
                              seed / 4 % 2 == 0 ? Level::small : Level::fast);
  add_oddities(random, sample);
  return sample;
}

Bytes decompressed(std::span<const std::byte> stream) {
  const Compressed compressed(stream);
  Bytes bytes(compressed.count() * compressed.type().bytes, std::byte{0xA5});
  compressed.decompress({bytes.data(), compressed.type(), compressed.count()});
  return bytes;
}

testing::AssertionResult keeps_bound(const Sample& sample, const Bytes& decoded, double bound) {
  if (decoded.size() != sample.bytes.size()) return testing::AssertionFailure() << "sizes differ";
  for (std::size_t i = 0; i < decoded.size() / info(sample.dtype).bytes; ++i) {
    const std::uint64_t before = bits_at(sample.bytes, sample.dtype, i);
    const std::uint64_t after = bits_at(decoded, sample.dtype, i);
    const double original = from_bits(sample.dtype, before);
    const double restored = from_bits(sample.dtype, after);
    if (std::isfinite(original) ? !within(original, restored, bound) : before != after) {
      return testing::AssertionFailure() << fmt::format(
                 "element {} was {} and is {}, with a bound of {}", i, original, restored, bound);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same_bytes(std::span<const std::byte> actual,
                                    std::span<const std::byte> expected) {
  if (std::ranges::equal(actual, expected)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format(
             "{} bytes, and {} expected; the first to differ is number {}", actual.size(),
             expected.size(), std::ranges::mismatch(actual, expected).in1 - actual.begin());
}

Bytes forged(Bytes stream, unsigned seed) {
  using codec::Word;
  Random random(seed);
  const codec::Header header = codec::read_header(stream, *codec::cpu::make_backend(1));
  auto* index = reinterpret_cast<std::uint64_t*>(&stream[header.bytes()]);
  auto* payload = reinterpret_cast<Word*>(index + header.chunks());
  const auto chunk = static_cast<std::int64_t>(random() % header.chunks());
  const std::uint64_t start = chunk == 0 ? 0 : codec::entry_end(index[chunk - 1]);
  const std::span words(payload + start, payload + codec::entry_end(index[chunk]));
  for (int change = pick(random, {1, 1, 2, 30}); change > 0; --change) {
    // Sizes and positions come from the descriptor and from both ends of the chunk.
    const std::size_t near = random() % std::min<std::size_t>(words.size(), 8);
    Word& word =
        words[pick<std::size_t>(random, {near, words.size() - 1 - near, random() % words.size()})];
    if (random() % 3 == 0) {
      index[chunk] ^= std::uint64_t{1} << (codec::entry_end_bits + random() % 17);
    } else {
      word = pick<Word>(
          random, {word ^ Word{1} << random() % 32, 0, ~Word{0}, static_cast<Word>(random())});
    }
  }
  words.back() =
      codec::checksum_start(header.checksum, chunk, codec::entry_descriptor(index[chunk]));
  for (Word i = 0; i + 1 < words.size(); ++i) words.back() += codec::checksum_term(words[i], i);
  return stream;
}

}  // namespace plait::test
