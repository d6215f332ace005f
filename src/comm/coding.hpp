#pragma once

#include <span>

#include "core/region.hpp"
#include "plait/comm/collective.hpp"

namespace plait::comm {

/// Throws unless `tensor` can be sent with this compression.
void check_compression(const Compression& compression, const TensorView& tensor);

/// How the pieces of a call are compressed between hosts. Each becomes a packet: the size of a
/// stream in 8 bytes, and the stream.
struct Coding {
  /// `range` matters only to a relative bound.
  Coding(ElementType element, const Compression& compression, ValueRange range);

  ElementType type;
  double bound;
  Level level;

  /// `piece` is contiguous, and `room` has `packet_room` bytes. Returns the packet.
  [[nodiscard]] Region encode(const Region& piece, const Region& room) const;

  /// Error feedback: `output` gets `weight * input + residual` as it would be decoded, and
  /// `residual` what that loses. All three are contiguous.
  void round(const Region& input, double weight, const Region& residual,
             const Region& output) const;
};

constexpr std::size_t packet_room(std::size_t piece_bytes) {
  return piece_bytes + piece_bytes / 100 + 256;
}

/// The packet at the start of a buffer.
Region packet_in(const Region& room);

/// `piece` is contiguous.
void decode(const Region& packet, const Region& piece);

/// The range that `compression` needs to know: none, unless its bound is relative.
ValueRange range_for(const Compression& compression, ElementType type, const Region& values);

}  // namespace plait::comm
