#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "codec/cpu/backend.hpp"
#include "codec/header.hpp"
#include "codec/reference_decoder.hpp"
#include "codec/samples.hpp"
#include "plait/core/error.hpp"

namespace plait::test {
namespace {

auto fails(ErrorCode code, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(words))));
}

auto reading(const Bytes& stream) {
  return [&stream] { return decompressed(stream); };
}

Sample lossy_or_lossless(unsigned seed) {
  Sample sample = random_sample(seed);
  if (seed % 7 == 0) sample.bound = ErrorBound::absolute(0);
  return sample;
}

/// Unaligned memory with gaps, in which the axes of a sample run in reverse order and the first
/// runs backwards.
struct Scattered {
  explicit Scattered(const Sample& sample) : memory(2 * sample.bytes.size() + 1) {
    std::vector<std::int64_t> strides;
    strides.reserve(sample.shape.size());
    auto stride = static_cast<std::int64_t>(2 * info(sample.dtype).bytes);
    for (const std::int64_t extent : sample.shape)
      strides.push_back(std::exchange(stride, stride * extent));
    std::byte* first = memory.data() + 1;
    if (!strides.empty()) {
      first += strides[0] * (sample.shape[0] - 1);
      strides[0] = -strides[0];
    }
    view = TensorView(first, sample.dtype, sample.shape, strides);
  }

  [[nodiscard]] Bytes packed() const {
    Bytes bytes;
    for (std::int64_t element = 0; element < view.count(); ++element) {
      const auto* address = static_cast<const std::byte*>(view.data());
      std::int64_t rest = element;
      for (std::size_t axis = view.axes().size(); axis-- > 0; rest /= view.axes()[axis].extent) {
        address += rest % view.axes()[axis].extent * view.axes()[axis].stride;
      }
      bytes.insert(bytes.end(), address, address + view.type().bytes);
    }
    return bytes;
  }

  Bytes memory;
  TensorView view;
};

TEST(Strides, ChangeNothing) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    Sample sample = lossy_or_lossless(seed);
    const Bytes stream = sample.compressed();
    const Scattered scattered(sample);
    Compressed(stream).decompress(scattered.view);
    sample.bytes = decompressed(stream);
    EXPECT_TRUE(same_bytes(scattered.packed(), sample.bytes)) << seed;
    EXPECT_TRUE(
        same_bytes(compress(scattered.view, sample.bound, sample.level), sample.compressed()))
        << seed;
  }
}

TEST(Slices, MatchTheWhole) {
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    Sample sample = seed % 50 == 0 ? random_sample(seed, {9, 130, 140}) : random_sample(seed);
    if (seed % 20 == 0) sample.bound = ErrorBound::absolute(0);
    const Bytes stream = sample.compressed();
    const Bytes whole = decompressed(stream);
    const std::size_t size = info(sample.dtype).bytes;
    for (const std::int64_t longest : {std::int64_t{40}, sample.view().count()}) {
      const std::int64_t first = static_cast<std::int64_t>(random()) % sample.view().count();
      const std::int64_t count = static_cast<std::int64_t>(random()) %
                                 (std::min(longest, sample.view().count() - first) + 1);
      Bytes out(count * size);
      Compressed(stream).decompress_slice(first, {out.data(), sample.dtype, count});
      EXPECT_TRUE(same_bytes(out, std::span(whole).subspan(first * size, out.size()))) << seed;
    }
  }
}

TEST(Slices, DoNotReadOtherChunks) {
  const Sample sample = random_sample(2, {200, 256});
  Bytes stream = sample.compressed();
  stream.back() ^= std::byte{1};
  std::vector<float> rows(std::size_t{100} * 256);
  EXPECT_NO_THROW(Compressed(stream).decompress_slice(0, rows));
  EXPECT_THAT(reading(stream), fails(ErrorCode::corrupt_data, "chunk 13 of 13"));
}

TEST(Damage, EveryFlippedBitAndEveryCutIsRefused) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Sample sample = random_sample(seed, {2, 50});
    if (seed == 7) sample.bound = ErrorBound::absolute(0);
    const Bytes stream = sample.compressed();
    for (std::size_t bit = 0; bit < 8 * stream.size(); ++bit) {
      Bytes damaged = stream;
      damaged[bit / 8] ^= std::byte{1} << bit % 8;
      ASSERT_THAT(reading(damaged), fails(ErrorCode::corrupt_data, "stream"))
          << seed << ", " << bit;
    }
    for (std::size_t size = 0; size < stream.size(); ++size) {
      const Bytes cut(stream.data(), stream.data() + size);
      ASSERT_THAT(reading(cut), fails(ErrorCode::corrupt_data, "cut short"));
    }
  }
}

// Whether memory is safe shows under the address sanitizer.
TEST(Damage, NonsenseWithRightChecksumsIsRefusedOrDecoded) {
  int refused = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Bytes stream = lossy_or_lossless(seed).compressed();
    for (unsigned forgery = 0; forgery < 20; ++forgery) {
      try {
        decompressed(forged(stream, 20 * seed + forgery));
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::corrupt_data);
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 1500);
}

TEST(Damage, EachKindIsNamed) {
  const Bytes stream = random_sample(2, {100}).compressed();
  Bytes other(100, std::byte{'x'});
  EXPECT_THAT(reading(other), fails(ErrorCode::corrupt_data, "not a stream written by Plait"));
  other = stream;
  other[4] = std::byte{2};
  EXPECT_THAT(reading(other), fails(ErrorCode::corrupt_data, "format version 2"));
  other = stream;
  other.resize(stream.size() + 4);
  EXPECT_THAT(reading(other), fails(ErrorCode::corrupt_data, "followed by other data"));
}

TEST(Damage, AnAbsurdSizeIsRefusedBeforeAnyoneAllocatesIt) {
  Bytes stream = random_sample(2, {10, 10}).compressed();
  codec::Header header = codec::read_header(stream, *codec::cpu::make_backend(1));
  for (const int bits : {15, 30, 62}) {
    header.shape.assign(2, std::int64_t{1} << bits);
    std::ranges::copy(header.seal(), stream.begin());
    EXPECT_THAT([&] { return Compressed(stream); }, fails(ErrorCode::corrupt_data, "damaged"));
  }
}

TEST(TypeName, IsKept) {
  const Bytes values(30);
  const TensorView view(values.data(), {DType::opaque, 3}, 10);
  for (const std::size_t length : {0, 1, 8, 5001}) {
    const std::string name(length, 'n');
    Bytes stream(max_compressed_bytes(view, name));
    stream.resize(compress(view, stream, ErrorBound::absolute(0), Level::small, {}, name));
    EXPECT_EQ(Compressed(stream).type_name(), name);
    EXPECT_TRUE(same_bytes(decompressed(stream), values));
    EXPECT_TRUE(same_bytes(reference_decode(stream), values));
  }
}

TEST(Arguments, BadBoundsAreRefusedByName) {
  const std::vector<float> floats(10);
  const std::vector<int> integers(10);
  for (const double bound : {-1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    EXPECT_THAT([&] { compress(floats, ErrorBound::absolute(bound)); },
                fails(ErrorCode::invalid_argument, "max_error is"));
    EXPECT_THAT([&] { compress(floats, ErrorBound::relative(bound)); },
                fails(ErrorCode::invalid_argument, "rel_error is"));
  }
  EXPECT_THAT([&] { compress(integers, ErrorBound::absolute(1)); },
              fails(ErrorCode::invalid_type, "dtype is int32"));
}

TEST(Arguments, BadOutputsAreRefused) {
  std::vector<float> values(100);
  const ErrorBound bound = ErrorBound::absolute(1);
  Bytes tiny(400);
  EXPECT_THAT([&] { compress(values, tiny, bound); },
              fails(ErrorCode::invalid_argument, "needs room for"));
  EXPECT_THAT([&] { compress(std::span(values).last(2), values, bound); },
              fails(ErrorCode::invalid_argument, "overlaps"));

  const Bytes stream = compress(values, bound);
  const Compressed compressed(stream);
  std::vector<double> doubles(100);
  EXPECT_THAT([&] { compressed.decompress(doubles); },
              fails(ErrorCode::invalid_type, "stream's float32"));
  EXPECT_THAT([&] { compressed.decompress(std::span(values).first(99)); },
              fails(ErrorCode::invalid_argument, "stream's 100"));
  EXPECT_THAT([&] { compressed.decompress(std::as_const(values)); },
              fails(ErrorCode::invalid_argument, "read-only"));
  EXPECT_THAT([&] { compressed.decompress_slice(1, values); },
              fails(ErrorCode::invalid_argument, "does not lie within"));
  EXPECT_THAT(
      [&] { compressed.decompress({values.data(), DType::float32, 100, {Device::Kind::cuda, 0}}); },
      fails(ErrorCode::invalid_argument, "out is on cuda:0"));
}

}  // namespace
}  // namespace plait::test
