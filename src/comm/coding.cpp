#include "comm/coding.hpp"

#include <array>
#include <vector>

#include "codec/checks.hpp"
#include "codec/grid.hpp"
#include "comm/tuning.hpp"
#include "core/fail.hpp"
#include "core/reduce.hpp"

namespace plait::comm {
namespace {

/// The ranks of a host have a core each.
constexpr Execution one_thread{.threads = 1};

constexpr std::size_t size_bytes = sizeof(std::uint64_t);

TensorView view_of(const Region& piece, ElementType type) {
  return {piece.data(), type, static_cast<std::int64_t>(piece.bytes() / type.bytes)};
}

/// An infinity or a NaN in a residual would spoil every later call.
void clear_non_finite(DType dtype, const Region& values) {
  codec::with_element(dtype, [&]<class Element>(Element) {
    using Bits = typename Element::Bits;
    constexpr int mantissa_bits = Element::type == DType::float64   ? 52
                                  : Element::type == DType::float32 ? 23
                                  : Element::type == DType::float16 ? 10
                                                                    : 7;
    constexpr auto exponent =
        static_cast<Bits>(static_cast<Bits>(~Bits{0}) >> (mantissa_bits + 1) << mantissa_bits);
    std::byte* const data = values.data();
    for (std::size_t at = 0, end = values.bytes(); at < end; at += sizeof(Bits)) {
      Bits bits;
      std::memcpy(&bits, data + at, sizeof bits);
      bits = (bits & exponent) == exponent ? 0 : bits;
      std::memcpy(data + at, &bits, sizeof bits);
    }
  });
}

}  // namespace

void check_compression(const Compression& compression, const TensorView& tensor) {
  codec::check_bound(compression.bound, tensor.dtype());
  codec::check_level(compression.level);
  const Region residual(compression.residual.data(), compression.residual.size());
  if (residual.empty()) return;
  if (compression.bound.value == 0 || !tensor.contiguous() || residual.bytes() != tensor.bytes() ||
      residual.bounds().meets(Region(tensor).bounds())) {
    fail(ErrorCode::invalid_argument,
         "a residual of {} bytes was given for a tensor of {}; it needs a positive bound, and "
         "memory of its own that is as large as a contiguous tensor",
         residual.bytes(), tensor.bytes());
  }
}

Coding::Coding(ElementType element, const Compression& compression, ValueRange range)
    // A piece may end inside an opaque element.
    : type(element.dtype == DType::opaque ? DType::uint8 : element),
      bound(compression.bound.is_relative ? absolute_bound(compression.bound.value, range)
                                          : compression.bound.value),
      level(compression.level) {}

Region Coding::encode(const Region& piece, const Region& room) const {
  const std::uint64_t size =
      compress(view_of(piece, type), {room.data() + size_bytes, room.bytes() - size_bytes},
               ErrorBound::absolute(bound), level, one_thread);
  std::memcpy(room.data(), &size, size_bytes);
  return packet_in(room);
}

void Coding::round(const Region& input, double weight, const Region& residual,
                   const Region& output) const {
  Coding quick = *this;
  quick.level = Level::fast;  // Both levels have the same grid.
  std::vector<std::byte> room(packet_room(tuning::scratch_bytes));
  for (std::size_t at = 0; at < input.bytes(); at += tuning::scratch_bytes) {
    const Region kept = residual.slice(at, tuning::scratch_bytes);
    const Region rounded = output.slice(at, kept.bytes());
    const std::array<std::byte*, 1> into{kept.data()};
    const auto add = [&](double factor, const std::byte* other) {
      const std::array weights{1.0, factor};
      reduce({type.dtype, Op::premul_sum, weights.data()},
             std::array<const std::byte*, 2>{kept.data(), other}, into, kept.bytes());
    };
    add(weight, input.data() + at);
    decode(quick.encode(kept, {room.data(), room.size()}), rounded);
    add(-1, rounded.data());
    clear_non_finite(type.dtype, kept);
  }
}

Region packet_in(const Region& room) {
  std::uint64_t size = 0;
  std::memcpy(&size, room.data(), size_bytes);
  return room.slice(0, size_bytes + size);
}

void decode(const Region& packet, const Region& piece) {
  const Compressed stream({packet.data() + size_bytes, packet.bytes() - size_bytes}, one_thread);
  stream.decompress(view_of(piece, stream.type()));
}

ValueRange range_for(const Compression& compression, ElementType type, const Region& values) {
  if (!compression.bound.is_relative || compression.bound.value == 0) return {};
  if (values.contiguous()) return finite_range(view_of(values, type), one_thread);
  ValueRange range;
  std::vector<std::byte> flat(tuning::scratch_bytes);
  for (std::size_t at = 0; at < values.bytes(); at += flat.size()) {
    const Region piece = values.slice(at, flat.size());
    piece.read(flat.data());
    range.include(finite_range(view_of({flat.data(), piece.bytes()}, type), one_thread));
  }
  return range;
}

}  // namespace plait::comm
