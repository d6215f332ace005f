#include "comm/courier.hpp"

#include "comm/tuning.hpp"
#include "core/fail.hpp"

namespace plait::comm {
namespace {

/// Mail that a rank sent just before it left may be reported after its connection has closed.
constexpr Seconds last_mail_time{0.25};

}  // namespace

Courier::Courier(const Group& group) : group_(group), channel_(group.channel.value()) {
  inbox_.buffer.resize(sizeof(Postmark) + tuning::largest_eager_between_hosts);
  take_next();
}

void Courier::start(Lane& lane, const Engine::Message& message) const {
  lane.transfer = channel_.start(message, group_.own_seat.mail_bell);
}

bool Courier::finished(Lane& lane, int rank) const {
  try {
    if (!lane.transfer->test()) return false;
  } catch (const Error& error) {
    fail(ErrorCode::peer_lost, "lost {} on another host: {}",
         rank == any_source ? "a rank" : fmt::format("rank {}", rank), error.what());
  }
  lane.transfer.reset();
  return true;
}

bool Courier::put(int rank, const Envelope& envelope, const Region& payload) {
  Lane& lane = outgoing_[rank];
  if (!lane.transfer) {
    const Postmark postmark{group_.topology.rank, envelope};
    lane.buffer.resize(sizeof postmark + payload.bytes());
    std::memcpy(lane.buffer.data(), &postmark, sizeof postmark);
    payload.read(lane.buffer.data() + sizeof postmark);
    start(lane,
          channel_.sending(rank, Channel::Use::envelope, {lane.buffer.data(), lane.buffer.size()}));
  }
  if (!finished(lane, rank)) return false;
  outgoing_.erase(rank);
  return true;
}

std::optional<Courier::Mail> Courier::peek() {
  if (inbox_.transfer && !finished(inbox_, any_source)) return std::nullopt;
  Mail mail{};
  std::memcpy(&mail.postmark, inbox_.buffer.data(), sizeof mail.postmark);
  const Envelope& envelope = mail.postmark.envelope;
  if (envelope.kind == Envelope::Kind::message || envelope.kind == Envelope::Kind::failure) {
    mail.payload = Region(inbox_.buffer.data(), inbox_.buffer.size())
                       .slice(sizeof mail.postmark, envelope.bytes);
  }
  return mail;
}

void Courier::take_next() {
  start(inbox_, channel_.receiving(any_source, Channel::Use::envelope,
                                   {inbox_.buffer.data(), inbox_.buffer.size()}));
}

bool Courier::send_stream(int rank, const Region& tensor, bool strided) {
  return stream(outgoing_[rank], rank, tensor, strided, true) && outgoing_.erase(rank) != 0;
}

bool Courier::receive_stream(int rank, const Region& tensor, bool strided) {
  return stream(incoming_[rank], rank, tensor, strided, false) && incoming_.erase(rank) != 0;
}

bool Courier::stream(Lane& lane, int rank, const Region& tensor, bool strided, bool sending) {
  const std::size_t piece = strided ? tuning::scratch_bytes : Channel::largest_message;
  for (;; ++lane.chunks_done) {
    const Region part = tensor.chunk(lane.chunks_done, piece);
    if (part.empty()) return true;
    if (!lane.transfer) {
      const Region flat = lane.flat(part);
      if (sending) part.copy_to(flat);
      start(lane, sending ? channel_.sending(rank, Channel::Use::stream, flat)
                          : channel_.receiving(rank, Channel::Use::stream, flat));
    }
    if (!finished(lane, rank)) return false;
    if (!part.contiguous() && !sending) part.write(lane.buffer.data());
  }
}

Region Courier::Lane::flat(const Region& part) {
  if (part.contiguous()) return part;
  buffer.resize(part.bytes());
  return {buffer.data(), buffer.size()};
}

Region Courier::Lane::packet_room(std::size_t index) {
  std::vector<std::byte>& room = packets[index % 2];
  room.resize(comm::packet_room(tuning::coded_piece_bytes));
  return {room.data(), room.size()};
}

bool Courier::send_coded(int rank, const Region& tensor, const Coding& coding) {
  Lane& lane = outgoing_[rank];
  const auto encode = [&](std::size_t index) {
    const Region part = tensor.chunk(index, tuning::coded_piece_bytes);
    if (part.empty()) return;
    const Region flat = lane.flat(part);
    part.copy_to(flat);
    std::ignore = coding.encode(flat, lane.packet_room(index));
  };
  for (std::size_t& index = lane.chunks_done; index * tuning::coded_piece_bytes < tensor.bytes();
       ++index) {
    if (!lane.transfer) {
      if (index == 0) encode(0);
      start(lane, channel_.sending(rank, Channel::Use::stream, packet_in(lane.packet_room(index))));
      encode(index + 1);
    }
    if (!finished(lane, rank)) return false;
  }
  return outgoing_.erase(rank) != 0;
}

bool Courier::receive_coded(int rank, const Region& tensor) {
  Lane& lane = incoming_[rank];
  const auto part = [&](std::size_t index) {
    return tensor.chunk(index, tuning::coded_piece_bytes);
  };
  const auto expect = [&](std::size_t index) {
    start(lane, channel_.receiving(rank, Channel::Use::stream, lane.packet_room(index)));
  };
  for (std::size_t& index = lane.chunks_done; !part(index).empty(); ++index) {
    if (!lane.transfer) expect(index);
    if (!finished(lane, rank)) return false;
    if (!part(index + 1).empty()) expect(index + 1);
    const Region flat = lane.flat(part(index));
    decode(packet_in(lane.packet_room(index)), flat);
    flat.copy_to(part(index));
  }
  return incoming_.erase(rank) != 0;
}

bool Courier::has_lost(int rank) {
  Sentinel& sentinel = sentinels_[rank];
  if (sentinel.failed_at) return Clock::now() - *sentinel.failed_at > last_mail_time;
  if (!sentinel.transfer) {
    sentinel.transfer =
        channel_.start(channel_.receiving(rank, Channel::Use::sentinel, {&sentinel.unused, 1}),
                       group_.own_seat.mail_bell);
  }
  try {
    sentinel.transfer->test();
  } catch (const Error&) {
    sentinel.failed_at = Clock::now();
  }
  return false;
}

}  // namespace plait::comm
