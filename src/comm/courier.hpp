#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "comm/coding.hpp"
#include "comm/envelope.hpp"
#include "comm/group.hpp"

namespace plait::comm {

/// Mail between hosts. Envelopes go to one standing receive; large tensors follow as streams.
/// Nothing blocks: a method that returns false is called again with the same arguments.
class Courier {
 public:
  explicit Courier(const Group& group);

  bool put(int rank, const Envelope& envelope, const Region& payload);

  /// The next piece of mail from any rank, valid until `take_next`.
  struct Mail {
    Postmark postmark;
    Region payload;
  };
  std::optional<Mail> peek();
  void take_next();

  /// `strided` says whether either end's tensor is.
  bool send_stream(int rank, const Region& tensor, bool strided);
  bool receive_stream(int rank, const Region& tensor, bool strided);

  /// Each codes one piece while the next one travels.
  bool send_coded(int rank, const Region& tensor, const Coding& coding);
  bool receive_coded(int rank, const Region& tensor);

  /// Whether the connection to a rank has been closed for a while.
  bool has_lost(int rank);

 private:
  /// One engine message at a time.
  struct Lane {
    std::vector<std::byte> buffer;
    std::array<std::vector<std::byte>, 2> packets;  ///< By turns.
    std::size_t chunks_done = 0;
    std::unique_ptr<Transfer> transfer;

    Region packet_room(std::size_t index);
    /// The part itself, or else as much of `buffer`.
    Region flat(const Region& part);
  };

  /// A receive that nobody sends to. An engine fails it when the connection closes.
  struct Sentinel {
    std::byte unused{};
    std::optional<Clock::time_point> failed_at;
    std::unique_ptr<Transfer> transfer;
  };

  bool stream(Lane& lane, int rank, const Region& tensor, bool strided, bool sending);
  void start(Lane& lane, const Engine::Message& message) const;
  bool finished(Lane& lane, int rank) const;

  const Group& group_;
  const Channel& channel_;
  Lane inbox_;
  std::map<int, Lane> outgoing_;
  std::map<int, Lane> incoming_;
  std::map<int, Sentinel> sentinels_;
};

}  // namespace plait::comm
