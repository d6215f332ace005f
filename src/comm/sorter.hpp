#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "comm/courier.hpp"
#include "comm/job.hpp"
#include "comm/rings.hpp"

namespace plait::comm {

/// A send or a receive.
class Letter : public Job {
 public:
  Letter(TensorView view, int rank, std::int64_t message_tag, bool sending)
      : tensor(std::move(view)), peer(rank), tag(message_tag), is_send(sending) {}

  [[nodiscard]] std::string describe() const;

  const TensorView tensor;
  int peer;  ///< For a receive from any source, the sender once it is known.
  const std::int64_t tag;
  const bool is_send;
  std::optional<Coding> coding;  ///< Of a send to another host.
  bool uncached = false;         ///< The `Way` of a send.
  std::size_t index = 0;         ///< Its place among the open letters.
};

/// The protocol of sends and receives: matching, and the way each message travels. A small one
/// goes at once. A large one is offered, and then read in place or streamed. It waits for no peer
/// longer than a check interval, and one thread uses it at a time. After it has thrown, only
/// `end_all` may be called.
class Sorter {
 public:
  struct Ended {
    std::shared_ptr<Letter> letter;
    std::exception_ptr error;
  };

  explicit Sorter(Group& group);

  /// Sends a message that needs no letter. False if it does.
  bool send_now(const TensorView& tensor, int destination, std::int64_t tag);

  /// Likewise receives a small message that is next in line and comes within a short spin.
  bool receive_now(const TensorView& tensor, int source, std::int64_t tag);

  void post(std::shared_ptr<Letter> letter);
  void progress();

  /// Ends the letters that wait for a rank that has gone. Call `progress` between the two.
  [[nodiscard]] std::vector<int> find_departed();
  void end_letters_for(const std::vector<int>& departed);

  void end_all(const std::exception_ptr& error);

  [[nodiscard]] const std::vector<std::shared_ptr<Letter>>& open() const { return open_; }

  [[nodiscard]] std::size_t early_messages() const { return arrivals_.size(); }

  /// Whether a peer may be waiting for this rank, or for data that has begun to move.
  [[nodiscard]] bool owes() const { return open_.size() > expected_.size(); }

  /// Their owner finishes them, outside its lock.
  std::deque<Ended> ended;

 private:
  struct Outgoing {
    Envelope envelope;
    Letter* ends = nullptr;  ///< Once this is sent.
    shm::Location location{};
    std::size_t sent = 0;
  };

  /// A message that came before its receive.
  struct Arrival {
    int sender;
    Envelope envelope;
    std::vector<std::byte> payload;
  };

  /// A message that is still coming, cell by cell.
  struct Assembly {
    Region rest;
    Letter* letter = nullptr;
    Way way = Way::cached;
    std::optional<Clock::time_point> start{};  ///< Unless a part came before its receive.
  };

  struct Accepted {
    Letter* letter;
    bool strided;
    bool coded;
  };

  struct Sighting {
    std::int64_t tenths = -1;  ///< Of a second, by the clock.
    bool gone = false;
  };

  struct Correspondent {
    std::deque<Outgoing> outbox;
    std::map<std::uint32_t, Letter*> offered;
    std::deque<Accepted> accepted;
  };

  /// Also marks the rank as busy.
  Correspondent& correspondent(int rank);
  void post_send(Letter& letter);
  void post_receive(Letter& letter);
  void take(int sender, const Envelope& envelope, const Region& payload);
  void take_message(int sender, const Envelope& envelope, const Region& payload);
  void deliver(Letter& letter, int sender, const Envelope& envelope, const Region& payload);
  std::optional<shm::Location> readable_location(int sender, const Envelope& envelope,
                                                 const Region& payload);
  void begin_assembly(Letter& letter, int sender, const Envelope& envelope, const Region& payload);
  void assemble(int sender, const Region& payload);
  bool transmit(int rank, Outgoing& item);
  void advance(int rank, Correspondent& correspondent);
  void end(Letter& letter, std::exception_ptr error = nullptr);
  bool has_gone(int rank);
  bool was_gone(int rank);

  Group& group_;
  const Topology& topology_;
  Rings rings_;
  std::optional<Courier> courier_;

  std::vector<std::shared_ptr<Letter>> open_;
  std::deque<Letter*> expected_;
  std::list<Arrival> arrivals_;
  std::vector<Assembly> assemblies_;  ///< By seat.
  std::vector<Sighting> sightings_;   ///< Likewise.
  std::vector<std::unique_ptr<Correspondent>> correspondents_;
  std::vector<int> busy_;  ///< The ranks with something in an outbox or accepted.
  std::uint32_t next_offer_ = 0;
};

}  // namespace plait::comm
