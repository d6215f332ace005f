#include "comm/group.hpp"

#include <cstdlib>
#include <set>

#include "comm/envelope.hpp"
#include "comm/tuning.hpp"
#include "core/fail.hpp"
#include "shm/per_process.hpp"

namespace plait::comm {
namespace {

constexpr Seconds notice_time{0.25};

/// A program that exits without closing its groups has left them; only a killed one has died.
struct OpenSeats {
  std::mutex mutex;
  std::set<Seat*> seats;

  static void leave_all() {
    auto& open = shm::per_process<OpenSeats>();
    const std::scoped_lock lock(open.mutex);
    for (Seat* seat : open.seats) seat->has_left = true;
  }
};

[[maybe_unused]] const int leaves_at_exit = std::atexit(OpenSeats::leave_all);

}  // namespace

Group::Group(Topology ranks, Board host_board, std::vector<std::shared_ptr<shm::Peer>> peers,
             std::optional<Channel> link, Seconds default_timeout)
    : topology(std::move(ranks)),
      board(std::move(host_board)),
      own_seat(board.seat(topology.seat())),
      channel(std::move(link)),
      timeout(default_timeout),
      peers_(std::move(peers)) {
  auto& open = shm::per_process<OpenSeats>();
  const std::scoped_lock lock(open.mutex);
  open.seats.insert(&own_seat);
}

Group::~Group() {
  leave();
  auto& open = shm::per_process<OpenSeats>();
  const std::scoped_lock lock(open.mutex);
  open.seats.erase(&own_seat);
}

void Group::leave() {
  if (!inherited()) own_seat.has_left = true;
}

void Group::refuse() const {
  if (inherited()) {
    plait::fail(ErrorCode::aborted,
                "this communicator belongs to the parent process; a forked child needs its own");
  }
  if (failed()) raise();
  plait::fail(ErrorCode::aborted, "this communicator is closed");
}

std::exception_ptr Group::failure() const {
  if (!failed()) return nullptr;
  const Seat& seat = board.seat(board.failed_by() - 1);
  return std::make_exception_ptr(Error(seat.failure_code, seat.failure_text.data()));
}

void Group::raise() const { std::rethrow_exception(failure()); }

void Group::record_failure(ErrorCode code, const std::string& text, bool spread) noexcept {
  // Held until the other hosts are told, so that no thread lets the program exit before that.
  const std::scoped_lock lock(failing_);
  if (failed()) return;
  own_seat.failure_code = code;
  const std::size_t length =
      text.copy(own_seat.failure_text.data(), own_seat.failure_text.size() - 1);
  int nobody = 0;
  if (!board.failed_by().compare_exchange_strong(nobody, topology.seat() + 1)) return;
  for (int seat = 0; seat < topology.seats(); ++seat) {
    board.seat(seat).bell.ring();
    board.seat(seat).mail_bell.ring();
  }
  if (spread && channel) tell_other_hosts(code, std::string_view(text).substr(0, length));
}

void Group::fail(ErrorCode code, const std::string& text) {
  record_failure(code, text);
  raise();
}

void Group::record_current_exception(std::string_view action) noexcept {
  const auto record = [&](ErrorCode code, std::string_view cause) {
    record_failure(code,
                   code == ErrorCode::interrupted
                       ? fmt::format("rank {} was interrupted in {}", topology.rank, action)
                       : fmt::format("rank {} failed in {}: {}", topology.rank, action, cause));
  };
  try {
    throw;
  } catch (const Error& error) {
    record(error.code(), error.what());
  } catch (const std::exception& error) {
    record(ErrorCode::system, error.what());
  } catch (...) {
    record(ErrorCode::interrupted, {});
  }
}

void Group::tell_other_hosts(ErrorCode code, std::string_view text) {
  const Postmark postmark{
      topology.rank,
      {.kind = Envelope::Kind::failure, .id = static_cast<unsigned>(code), .bytes = text.size()}};
  std::string notice(reinterpret_cast<const char*>(&postmark), sizeof postmark);
  notice += text;
  // A transfer for each host, so that a dead or stopped one holds no other up.
  std::vector<std::unique_ptr<Transfer>> transfers;
  for (int host = 0; host < topology.hosts(); ++host) {
    if (host == topology.host()) continue;
    std::vector<Engine::Message> messages;
    for (const int rank : topology.members[host]) {
      messages.push_back(
          channel->sending(rank, Channel::Use::envelope, {notice.data(), notice.size()}));
    }
    transfers.push_back(channel->start(messages, own_seat.mail_bell));
  }
  for (const auto end = Clock::now() + notice_time; !transfers.empty() && Clock::now() < end;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::erase_if(transfers, [](const auto& transfer) {
      try {
        return transfer->test();
      } catch (const Error&) {
        return true;
      }
    });
  }
}

Group::Presence Group::presence(int seat) const {
  const bool gone = peers_[seat]->gone();
  if (board.seat(seat).has_left) return Presence::left;
  return gone ? Presence::died : Presence::here;
}

std::string Group::describe_loss(int seat, std::string_view action) const {
  return fmt::format("rank {} {} while rank {} waited in {}", topology.neighbours()[seat],
                     presence(seat) == Presence::left ? "left the group" : "died", topology.rank,
                     action);
}

void Group::lose(int seat) {
  if (failed()) raise();
  // A dying process loses its memory a moment before its sockets.
  for (int i = 0; i < 50 && presence(seat) == Presence::here; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (presence(seat) != Presence::here) fail(ErrorCode::peer_lost, describe_loss(seat, "a copy"));
  fail(
      ErrorCode::system,
      fmt::format("rank {} could not read a tensor of rank {}; if it is still allocated, raise the "
                  "limit of open files or set PLAIT_SINGLE_COPY=0",
                  topology.rank, topology.neighbours()[seat]));
}

bool Group::can_read(int seat, std::uint64_t address, std::uint64_t value) const {
  std::uint64_t seen = 0;
  return peers_[seat]->read(address, reinterpret_cast<std::byte*>(&seen), sizeof seen) &&
         seen == value;
}

std::shared_ptr<std::byte> Group::map(int seat, shm::Location location,
                                      const shm::Peer::Patience& patience) {
  const auto segment = peers_[seat]->heap_segment(location.segment, patience);
  if (!segment) lose(seat);
  return {segment, segment->data() + location.offset};
}

void Group::pull(int seat, shm::Location location, const Region& destination,
                 const shm::Peer::Patience& patience) {
  const auto resident = location.segment != 0 ? map(seat, location, patience) : nullptr;
  const bool bounces = !resident && !destination.contiguous();
  std::vector<std::byte> bounce(bounces ? tuning::scratch_bytes : 0);
  const std::size_t piece = bounces ? bounce.size() : tuning::longest_read;
  for (std::size_t at = 0; at < destination.bytes(); at += piece) {
    const Region part = destination.slice(at, piece);
    if (at != 0) patience();
    if (resident) {
      part.write(resident.get() + at,
                 {.bypass_cache = destination.bytes() >= tuning::smallest_beyond_cache});
      continue;
    }
    std::byte* target = bounces ? bounce.data() : part.data();
    if (!peers_[seat]->read(location.offset + at, target, part.bytes())) lose(seat);
    if (bounces) part.write(target);
  }
  confirm_reads();
}

void Group::confirm_reads() const {
#ifndef __SANITIZE_THREAD__  // It has no fences.
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  if (failed()) raise();
}

std::optional<shm::Location> expose(const Region& region, bool single_copy) {
  if (!region.contiguous()) return std::nullopt;
  if (const auto resident = shm::locate(region.data(), region.bytes())) return resident;
  if (!single_copy || !shm::readable_by_peers(region.data())) return std::nullopt;
  return shm::Location{0, reinterpret_cast<std::uintptr_t>(region.data())};
}

}  // namespace plait::comm
