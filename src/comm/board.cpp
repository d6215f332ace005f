#include "comm/board.hpp"

#include "comm/tuning.hpp"
#include "core/fail.hpp"

namespace plait::comm {

Board::Layout::Layout(int ranks)
    : seats(static_cast<std::size_t>(ranks)),
      body_bytes(ranks == 1 ? 0 : tuning::largest_inline),
      staging_bytes(ranks == 1 ? 0 : tuning::staging_bytes(seats)),
      ring_bytes(tuning::ring_bytes(seats)),
      area_bytes(staging_offset() + round_up(staging_bytes + seats * ring_bytes, page)) {
  if (seats > tuning::most_ranks_on_a_host) {
    fail(ErrorCode::invalid_argument, "a group has {} ranks on one host; the limit is {}", ranks,
         tuning::most_ranks_on_a_host);
  }
}

Board::Board(std::shared_ptr<shm::Segment> segment, int seats, int own_seat)
    : segment_(std::move(segment)), base_(segment_->data()), layout_(seats) {
  if (segment_->bytes() != layout_.total_bytes()) {
    fail(ErrorCode::peer_lost, "the ranks of this host changed while the group formed");
  }
  segment_->reserve(0, page);
  segment_->reserve(static_cast<std::size_t>(area(own_seat) - base_), layout_.area_bytes);
}

}  // namespace plait::comm
