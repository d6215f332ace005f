#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/region.hpp"
#include "plait/comm/engine.hpp"
#include "shm/bell.hpp"

namespace plait::comm {

/// An engine, which a communicator may share with those that are split from it.
struct Network {
  std::shared_ptr<Engine> engine;
  std::atomic<int> channels_used{1};
};

/// One group's share of a network. Each rank numbers its own channels, and a message's tag comes
/// from its receiver's number, so groups need not agree on free numbers.
class Channel {
 public:
  struct End {
    int engine_rank;
    int number;
  };
  enum class Use : std::uint8_t { collective, envelope, stream, sentinel };

  static constexpr std::size_t largest_message = std::size_t{1} << 30;

  /// The first channel of a new network.
  Channel(std::shared_ptr<Engine> engine, int rank, int size);
  Channel(std::shared_ptr<Network> network, std::vector<End> ends, int rank)
      : network_(std::move(network)), ends_(std::move(ends)), rank_(rank) {}

  [[nodiscard]] const std::shared_ptr<Network>& network() const { return network_; }
  [[nodiscard]] const Engine::Traits& traits() const { return network_->engine->traits(); }

  /// This rank's end for a group that is split from this one.
  [[nodiscard]] End new_end() const;

  [[nodiscard]] Engine::Message sending(int rank, Use use, const Region& bytes) const {
    return {Engine::Message::Direction::send, ends_[rank].engine_rank, tag(rank, use), bytes.data(),
            bytes.bytes()};
  }
  [[nodiscard]] Engine::Message receiving(int rank, Use use, const Region& bytes) const {
    return {Engine::Message::Direction::receive,
            rank == any_source ? any_source : ends_[rank].engine_rank, tag(rank_, use),
            bytes.data(), bytes.bytes()};
  }

  [[nodiscard]] std::unique_ptr<Transfer> start(std::span<const Engine::Message> messages,
                                                shm::Bell& done) const {
    return network_->engine->start(messages, [&done] { done.ring(); });
  }
  [[nodiscard]] std::unique_ptr<Transfer> start(const Engine::Message& message,
                                                shm::Bell& done) const {
    return start(std::span(&message, 1), done);
  }

  /// As ranks of this group, in order.
  [[nodiscard]] std::vector<int> waiting_for(const Transfer& transfer) const;

 private:
  static constexpr int uses = 4;

  [[nodiscard]] int tag(int receiver, Use use) const {
    return ends_[receiver].number * uses + static_cast<int>(use);
  }

  std::shared_ptr<Network> network_;
  std::vector<End> ends_;
  int rank_;
};

}  // namespace plait::comm
