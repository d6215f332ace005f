#pragma once

#include <cstdint>

#include "plait/core/dtype.hpp"

namespace plait::comm {

/// What comes first in each piece of mail, inside a host and between hosts.
struct Envelope {
  enum class Kind : std::uint8_t {
    message,  ///< The tensor follows at once.
    offer,    ///< The tensor waits for its receive; where it lies may follow.
    taken,    ///< The receiver has read offer `id` from the sender's memory.
    accept,   ///< The receiver wants offer `id` sent.
    stream,   ///< The tensor of the oldest accepted offer follows.
    failure,  ///< The group has failed; `id` is the code, and the text follows.
  };

  Kind kind = Kind::message;
  bool readable : 1 = false;  ///< An offer that gives its location.
  bool strided : 1 = false;
  bool coded : 1 = false;     ///< An offer whose stream is compressed.
  bool uncached : 1 = false;  ///< Its cells are written past the caches.
  std::uint32_t id = 0;
  ElementType type{};
  std::int64_t tag = 0;
  std::uint64_t bytes = 0;
};

/// Between hosts, one receive takes mail from any rank.
struct Postmark {
  std::int64_t sender;
  Envelope envelope;
};

}  // namespace plait::comm
