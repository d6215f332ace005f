#pragma once

#include <vector>

#include "comm/envelope.hpp"
#include "comm/group.hpp"

namespace plait::comm {

/// Mail inside a host: a ring of cells from each rank to each rank. A cell's number shares its
/// line with the envelope and the first bytes, so a small message costs one cache miss.
class Rings {
 public:
  explicit Rings(const Group& group)
      : board_(group.board),
        seat_(group.topology.seat()),
        cells_(board_.layout().ring_bytes >= 32 * kib ? 16 : 4),
        stride_(round_down((board_.layout().ring_bytes - line_pair) / cells_, line_pair)),
        counts_(board_.layout().seats) {}

  /// The payload that one cell takes.
  [[nodiscard]] std::size_t capacity() const { return stride_ - cache_line; }

  /// False when the ring is full.
  bool put(int seat, const Envelope& envelope, const Region& payload) {
    Counts& counts = counts_[seat];
    std::byte* ring = board_.ring(seat_, seat);
    if (counts.written - counts.known_read == cells_) {
      counts.known_read = read_count(ring).load(std::memory_order_acquire);
      if (counts.written - counts.known_read == cells_) return false;
    }
    Cell& cell = cell_at(ring, counts.written);
    payload.read(cell.payload(payload.bytes()), envelope.uncached);
    cell.bytes = static_cast<std::uint32_t>(payload.bytes());
    cell.envelope = envelope;
    cell.number.store(++counts.written, std::memory_order_release);
    board_.seat(seat).mail_bell.ring();
    if (!envelope.uncached)
      prefetch_for_write(&cell_at(ring, counts.written), sizeof cell + payload.bytes());
    return true;
  }

  /// The envelope of the next cell from a rank, or null.
  [[nodiscard]] const Envelope* peek(int seat) const {
    const std::uint32_t read = counts_[seat].read;
    const Cell& cell = cell_at(board_.ring(seat, seat_), read);
    return cell.number.load(std::memory_order_acquire) == read + 1 ? &cell.envelope : nullptr;
  }

  /// Hands `take(envelope, payload)` the next cell from a rank. False when there is none.
  template <class Take>
  bool poll(int seat, Take take) {
    if (peek(seat) == nullptr) return false;
    Counts& counts = counts_[seat];
    std::byte* ring = board_.ring(seat, seat_);
    Cell& cell = cell_at(ring, counts.read);
    take(cell.envelope, Region(cell.payload(cell.bytes), cell.bytes));
    read_count(ring).store(++counts.read, std::memory_order_release);
    board_.seat(seat).mail_bell.ring();
    return true;
  }

  [[nodiscard]] std::uint32_t cells() const { return cells_; }

 private:
  struct Cell {
    std::atomic<std::uint32_t> number;
    std::uint32_t bytes;
    Envelope envelope;
    std::array<std::byte, 24> tail;

    std::byte* payload(std::size_t size) {
      return size <= tail.size() ? tail.data() : reinterpret_cast<std::byte*>(this + 1);
    }
  };
  static_assert(sizeof(Cell) == cache_line);

  struct Counts {
    std::uint32_t written = 0;
    std::uint32_t known_read = 0;  ///< By the receiver, when this rank last looked.
    std::uint32_t read = 0;
  };

  static std::atomic<std::uint32_t>& read_count(std::byte* ring) {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(ring);
  }
  [[nodiscard]] Cell& cell_at(std::byte* ring, std::uint32_t index) const {
    return *reinterpret_cast<Cell*>(ring + line_pair + (index & (cells_ - 1)) * stride_);
  }

  const Board& board_;
  int seat_;
  std::uint32_t cells_;
  std::size_t stride_;
  std::vector<Counts> counts_;
};

}  // namespace plait::comm
