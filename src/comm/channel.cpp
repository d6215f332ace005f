#include "comm/channel.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace plait::comm {

Channel::Channel(std::shared_ptr<Engine> engine, int rank, int size)
    : network_(std::make_shared<Network>()), rank_(rank) {
  network_->engine = std::move(engine);
  for (int other = 0; other < size; ++other) ends_.push_back({other, 0});
}

Channel::End Channel::new_end() const {
  const int number = network_->channels_used++;
  if (number >= traits().max_tag / uses) {
    fail(ErrorCode::engine, "{} has tags for only {} groups; make a new communicator to split",
         traits().name, traits().max_tag / uses);
  }
  return {ends_[rank_].engine_rank, number};
}

std::vector<int> Channel::waiting_for(const Transfer& transfer) const {
  const std::vector<int> peers = transfer.waiting_for();
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(ends_); ++rank) {
    if (std::ranges::contains(peers, ends_[rank].engine_rank)) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace plait::comm
