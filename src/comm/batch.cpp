#include "comm/batch.hpp"

#include "core/fail.hpp"

namespace plait::comm {

std::size_t Staging::largest_piece(std::size_t plain, std::size_t packets) {
  const std::size_t headers = packets * (packet_room(0) + cache_line);
  const std::size_t share = (tuning::window_bytes - headers) / (plain + packets);
  // Less what a packet may grow by.
  const std::size_t piece =
      packets == 0 ? share : share - (packet_room(share) - share - packet_room(0));
  return std::max(round_down(piece, cache_line), cache_line);
}

Region Staging::take(std::size_t bytes) {
  if (!memory_) memory_ = std::make_unique_for_overwrite<std::byte[]>(tuning::window_bytes);
  if (bytes > tuning::window_bytes - used_) {
    fail(ErrorCode::invalid_argument, "the group has too many ranks for its staging buffers");
  }
  const Region region(memory_.get() + used_, bytes);
  used_ += round_up(bytes, cache_line);
  return region;
}

Region Batch::flatten(const Region& region, bool always_copy) {
  if (region.empty() || (region.contiguous() && !always_copy)) return region;
  const Region copy = staging_.take(region.bytes());
  region.read(copy.data());
  return copy;
}

void Batch::send(int rank, const Region& region) {
  if (region.empty()) return;
  sends_.push_back(group_.channel->sending(rank, Channel::Use::collective, region));
  sent_.add(region.bytes());
}

void Batch::receive(int rank, const Region& region) {
  if (region.empty()) return;
  if (!region.contiguous()) detours_.push_back({staging_.take(region.bytes()), region});
  receive_at_most(rank, region.contiguous() ? region : detours_.back().staged);
  received_.add(region.bytes());
}

Region Batch::encode(const Region& region, const Coding& coding) {
  if (region.empty()) return {};
  return coding.encode(flatten(region), staging_.take(packet_room(region.bytes())));
}

Region Batch::receive_coded(int rank, const Region& region) {
  if (region.empty()) return {};
  const Region room = staging_.take(packet_room(region.bytes()));
  detours_.push_back({region.contiguous() ? region : staging_.take(region.bytes()), region, room});
  receive_at_most(rank, room);
  return room;
}

void Batch::receive_at_most(int rank, const Region& buffer) {
  receives_.push_back(group_.channel->receiving(rank, Channel::Use::collective, buffer));
}

void Batch::start() {
  // Receives first, so that a peer's data need not wait for this rank's sends.
  receives_.insert(receives_.end(), sends_.begin(), sends_.end());
  if (!receives_.empty()) transfer_ = group_.channel->start(receives_, group_.own_seat.mail_bell);
  receives_.clear();
  sends_.clear();
}

void Batch::finish(CollectiveWatch& watch) {
  if (transfer_) watch.for_transfer(*transfer_);
  transfer_.reset();
  for (const auto& [staged, destination, room] : detours_) {
    if (!room.empty()) {
      decode(packet_in(room), staged);
      received_.add(packet_in(room).bytes());
    }
    staged.copy_to(destination);
  }
  detours_.clear();
}

}  // namespace plait::comm
