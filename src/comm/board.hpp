#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "comm/call.hpp"
#include "comm/chooser.hpp"
#include "core/region.hpp"
#include "plait/core/error.hpp"
#include "shm/bell.hpp"
#include "shm/segment.hpp"

namespace plait::comm {

/// Processors fetch lines in pairs, so what different ranks write stays this far apart.
inline constexpr std::size_t line_pair = 2 * cache_line;

/// A rank posts one for every collective. A tiny message shares its first line, so it costs one
/// cache miss; a small one follows from the second line on.
struct alignas(cache_line) Announcement {
  /// A rank reuses an announcement only after it has checked everyone's call of two calls ago.
  static constexpr unsigned in_rotation = 4;

  std::atomic<std::uint32_t> number;
  Call call;
  alignas(8) std::array<std::byte, 24> tail;

  [[nodiscard]] std::byte* body() { return reinterpret_cast<std::byte*>(this + 1); }
};
static_assert(sizeof(Announcement) == cache_line);

/// What a rank shows to the others of its host.
struct Seat {
  alignas(line_pair) shm::Bell bell;  ///< Rung when it announces a call or finishes a step.
  std::atomic<std::uint64_t> phase;   ///< Twice its collectives so far, less one while in one.
  std::atomic<Clock::rep> last_seen;  ///< When it was last awake in a long wait.
  std::atomic<bool> has_left;

  alignas(line_pair) std::atomic<std::uint64_t> steps;  ///< A call's number, then steps done.
  alignas(line_pair) shm::Bell mail_bell;               ///< Rung for it, by peers and the engine.
  alignas(line_pair) std::array<double, Announcement::in_rotation> factors;

  ErrorCode failure_code;
  std::array<char, 2 * kib> failure_text;
};

/// The one segment that a group has on a host. Each rank has a page-aligned area in it: its seat,
/// its announcements, its staging buffer, and a ring of mail from each rank.
class Board {
 public:
  struct Layout {
    explicit Layout(int ranks);

    std::size_t seats;
    std::size_t body_bytes;
    std::size_t staging_bytes;
    std::size_t ring_bytes;
    std::size_t area_bytes;

    [[nodiscard]] std::size_t total_bytes() const { return page + seats * area_bytes; }
    [[nodiscard]] std::size_t announcement_stride() const { return body_bytes + 3 * line_pair; }
    [[nodiscard]] std::size_t staging_offset() const {
      return page + round_up(Announcement::in_rotation * announcement_stride(), page);
    }
  };

  /// Reserves the area of `own_seat`, which puts its pages near that rank.
  Board(std::shared_ptr<shm::Segment> segment, int seats, int own_seat);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] shm::Segment& segment() const { return *segment_; }

  /// One more than the seat that holds the group's failure, or 0.
  [[nodiscard]] std::atomic<int>& failed_by() const { return common().failed_by; }
  [[nodiscard]] Chooser::ByUseAndSize<Chooser::Costs>& copy_costs() const {
    return common().copy_costs;
  }
  [[nodiscard]] Seat& seat(int index) const { return *reinterpret_cast<Seat*>(area(index)); }
  [[nodiscard]] Announcement& announcement(int seat, std::uint32_t number) const {
    const std::size_t offset = number % Announcement::in_rotation * layout_.announcement_stride();
    return *reinterpret_cast<Announcement*>(area(seat) + page + offset);
  }
  [[nodiscard]] std::byte* staging(int seat) const { return area(seat) + layout_.staging_offset(); }
  [[nodiscard]] std::byte* ring(int sender, int receiver) const {
    return staging(receiver) + layout_.staging_bytes +
           static_cast<std::size_t>(sender) * layout_.ring_bytes;
  }

 private:
  struct Common {
    std::atomic<int> failed_by;
    alignas(line_pair) Chooser::ByUseAndSize<Chooser::Costs> copy_costs;
  };

  static constexpr std::size_t page = 4 * kib;
  static_assert(sizeof(Common) <= page && sizeof(Seat) <= page);

  [[nodiscard]] Common& common() const { return *reinterpret_cast<Common*>(base_); }

  [[nodiscard]] std::byte* area(int seat) const {
    return base_ + page + static_cast<std::size_t>(seat) * layout_.area_bytes;
  }

  std::shared_ptr<shm::Segment> segment_;
  std::byte* base_;
  Layout layout_;
};

}  // namespace plait::comm
