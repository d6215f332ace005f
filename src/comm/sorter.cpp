#include "comm/sorter.hpp"

#include <ctime>

#include "comm/tuning.hpp"
#include "core/fail.hpp"

namespace plait::comm {
namespace {

using Mail = Envelope::Kind;

bool matches(const Letter& letter, int sender, const Envelope& envelope) {
  return letter.tag == envelope.tag && (letter.peer == sender || letter.peer == any_source);
}

Envelope envelope_for(const TensorView& tensor, std::int64_t tag) {
  return {
      .strided = !tensor.contiguous(), .type = tensor.type(), .tag = tag, .bytes = tensor.bytes()};
}

}  // namespace

std::string Letter::describe() const {
  return fmt::format("{} {} (tag {})", is_send ? "send to" : "recv from",
                     peer == any_source ? "any rank" : fmt::format("rank {}", peer), tag);
}

Sorter::Sorter(Group& group)
    : group_(group),
      topology_(group.topology),
      rings_(group),
      assemblies_(topology_.seats()),
      sightings_(topology_.seats()),
      correspondents_(topology_.size()) {
  if (group.channel) courier_.emplace(group);
}

Sorter::Correspondent& Sorter::correspondent(int rank) {
  auto& entry = correspondents_[rank];
  if (!entry) entry = std::make_unique<Correspondent>();
  if (!std::ranges::contains(busy_, rank)) busy_.push_back(rank);
  return *entry;
}

bool Sorter::send_now(const TensorView& tensor, int destination, std::int64_t tag) {
  const auto& entry = correspondents_[destination];
  return topology_.is_near(destination) && tensor.bytes() <= rings_.capacity() &&
         (!entry || entry->outbox.empty()) && !was_gone(destination) &&
         rings_.put(topology_.seat_of[destination], envelope_for(tensor, tag), Region(tensor));
}

bool Sorter::receive_now(const TensorView& tensor, int source, std::int64_t tag) {
  if (source == any_source || !topology_.is_near(source) || tensor.bytes() > rings_.capacity() ||
      !open_.empty() || !arrivals_.empty()) {
    return false;
  }
  const int seat = topology_.seat_of[source];
  const Envelope* next = rings_.peek(seat);
  for (int spins = group_.crowded ? 0 : tuning::spins; next == nullptr && spins > 0; --spins) {
    shm::relax();
    next = rings_.peek(seat);
  }
  return next != nullptr && next->kind == Mail::message && next->tag == tag &&
         next->type == tensor.type() && next->bytes == tensor.bytes() &&
         rings_.poll(seat, [&](const Envelope& /*envelope*/, const Region& payload) {
           Region(tensor).write(payload.data(), {.claim_source = true});
         });
}

void Sorter::post(std::shared_ptr<Letter> letter) {
  letter->index = open_.size();
  Letter& posted = *open_.emplace_back(std::move(letter));
  if (posted.is_send) {
    post_send(posted);
  } else {
    post_receive(posted);
  }
}

void Sorter::post_send(Letter& letter) {
  if (send_now(letter.tensor, letter.peer, letter.tag)) return end(letter);
  const bool near = topology_.is_near(letter.peer);
  if (near && was_gone(letter.peer)) return;  // The wait for it will say so.
  const std::size_t bytes = letter.tensor.bytes();
  auto location = near && bytes >= tuning::smallest_resident ? expose(Region(letter.tensor), false)
                                                             : std::nullopt;
  if (near && !location) {
    const bool readable = group_.single_copy && letter.tensor.contiguous();
    const Way way = group_.chooser.choose(Chooser::mail, bytes, readable);
    if (way == Way::single_copy && readable) location = expose(Region(letter.tensor), true);
    letter.uncached = way == Way::uncached;
  }
  Outgoing item{envelope_for(letter.tensor, letter.tag), &letter};
  item.envelope.uncached = letter.uncached;
  Correspondent& to = correspondent(letter.peer);
  if (location || bytes > (near ? tuning::largest_eager : tuning::largest_eager_between_hosts)) {
    item.envelope.kind = Mail::offer;
    item.envelope.id = next_offer_++;
    item.envelope.readable = location.has_value();
    item.envelope.coded = letter.coding.has_value();
    item.location = location.value_or(shm::Location{});
    to.offered[item.envelope.id] = std::exchange(item.ends, nullptr);
  }
  to.outbox.push_back(item);
  advance(letter.peer, to);
}

void Sorter::post_receive(Letter& letter) {
  const auto arrival = std::ranges::find_if(arrivals_, [&](const Arrival& early) {
    return matches(letter, early.sender, early.envelope);
  });
  if (arrival == arrivals_.end()) return expected_.push_back(&letter);
  Region payload(arrival->payload.data(), arrival->payload.size());
  if (topology_.is_near(arrival->sender)) {
    // The end of it may still be on its way.
    const Region rest = assemblies_[topology_.seat_of[arrival->sender]].rest;
    if (rest.bounds().meets(payload.bounds()) && rest.contiguous()) {
      payload = payload.slice(0, payload.bytes() - rest.bytes());
    }
  }
  deliver(letter, arrival->sender, arrival->envelope, payload);
  arrivals_.erase(arrival);
}

void Sorter::progress() {
  for (int seat = 0; seat < topology_.seats(); ++seat) {
    const int sender = topology_.neighbours()[seat];
    const auto take_cell = [&](const Envelope& envelope, const Region& payload) {
      if (assemblies_[seat].rest.empty()) {
        take(sender, envelope, payload);
      } else {
        assemble(sender, payload);
      }
    };
    // A message whose receive is yet to come stays in the ring, unless it may hide one that a
    // receive is waiting for.
    const std::size_t ended_before = ended.size();
    for (std::uint32_t cell = 0; cell < rings_.cells() && rings_.poll(seat, take_cell); ++cell) {
      if (open_.empty() && ended.size() > ended_before) break;
    }
  }
  while (courier_) {
    const auto mail = courier_->peek();
    if (!mail) break;
    take(static_cast<int>(mail->postmark.sender), mail->postmark.envelope, mail->payload);
    courier_->take_next();
  }
  std::erase_if(busy_, [&](int rank) {
    Correspondent& entry = *correspondents_[rank];
    advance(rank, entry);
    return entry.outbox.empty() && entry.accepted.empty();
  });
}

void Sorter::take(int sender, const Envelope& envelope, const Region& payload) {
  switch (envelope.kind) {
    case Mail::message:
    case Mail::offer:
      return take_message(sender, envelope, payload);
    case Mail::taken:
      return end(*correspondent(sender).offered.extract(envelope.id).mapped());
    case Mail::accept: {
      Correspondent& to = correspondent(sender);
      Letter* letter = to.offered.extract(envelope.id).mapped();
      return to.outbox.push_back(
          {{.kind = Mail::stream, .strided = envelope.strided, .uncached = letter->uncached},
           letter});
    }
    case Mail::stream: {
      auto& accepted = correspondent(sender).accepted;
      Letter* letter = accepted.front().letter;
      accepted.pop_front();
      return begin_assembly(*letter, sender, envelope, payload);
    }
    case Mail::failure:
      group_.record_failure(static_cast<ErrorCode>(envelope.id),
                            {reinterpret_cast<const char*>(payload.data()), payload.bytes()},
                            false);
      group_.raise();
  }
}

void Sorter::take_message(int sender, const Envelope& envelope, const Region& payload) {
  const auto expected = std::ranges::find_if(
      expected_, [&](const Letter* letter) { return matches(*letter, sender, envelope); });
  if (expected != expected_.end()) {
    Letter& letter = **expected;
    expected_.erase(expected);
    return deliver(letter, sender, envelope, payload);
  }
  const std::size_t bytes = envelope.kind == Mail::message ? envelope.bytes : payload.bytes();
  auto& kept = arrivals_.emplace_back(Arrival{sender, envelope, std::vector<std::byte>(bytes)});
  Region(kept.payload.data(), payload.bytes()).write(payload.data(), {.claim_source = true});
  if (payload.bytes() < bytes) {
    assemblies_[topology_.seat_of[sender]] = {
        Region(kept.payload.data(), bytes).slice(payload.bytes(), bytes)};
  }
}

void Sorter::deliver(Letter& letter, int sender, const Envelope& envelope, const Region& payload) {
  const Region destination(letter.tensor);
  if (envelope.type != letter.tensor.type() || envelope.bytes != destination.bytes()) {
    group_.fail(ErrorCode::mismatch,
                fmt::format("rank {} sent {} with tag {}, but rank {} expected {}", sender,
                            describe(envelope.type, envelope.bytes), envelope.tag, topology_.rank,
                            describe(letter.tensor.type(), destination.bytes())));
  }
  letter.peer = letter.source = sender;
  if (envelope.kind == Mail::message) {
    if (payload.bytes() < destination.bytes())
      return begin_assembly(letter, sender, envelope, payload);
    destination.write(payload.data(), {.claim_source = true});
    end(letter);
  } else if (const auto location = readable_location(sender, envelope, payload)) {
    const auto start = Clock::now();
    group_.pull(topology_.seat_of[sender], *location, destination, [&] {
      if (group_.failed()) group_.raise();
      poll_interrupt();
    });
    if (location->segment == 0) {
      group_.chooser.record(Chooser::mail, destination.bytes(), Way::single_copy,
                            Clock::now() - start);
    }
    correspondent(sender).outbox.push_back({{.kind = Mail::taken, .id = envelope.id}, &letter});
  } else {
    const bool strided = envelope.strided || !destination.contiguous();
    Correspondent& from = correspondent(sender);
    from.accepted.push_back({&letter, strided, envelope.coded});
    from.outbox.push_back({{.kind = Mail::accept, .strided = strided, .id = envelope.id}});
  }
}

/// Mapping a new segment needs an answer from its owner, who may be stopped. A stream can wait for
/// that without blocking, so it takes over if the answer is slow.
std::optional<shm::Location> Sorter::readable_location(int sender, const Envelope& envelope,
                                                       const Region& payload) {
  struct Unanswered : std::exception {};
  if (!envelope.readable) return std::nullopt;
  shm::Location location;
  payload.read(&location);
  try {
    if (location.segment != 0)
      group_.map(topology_.seat_of[sender], location, [] { throw Unanswered(); });
  } catch (const Unanswered&) {
    return std::nullopt;
  }
  return location;
}

void Sorter::begin_assembly(Letter& letter, int sender, const Envelope& envelope,
                            const Region& payload) {
  Assembly& assembly = assemblies_[topology_.seat_of[sender]];
  assembly = {Region(letter.tensor), &letter, envelope.uncached ? Way::uncached : Way::cached};
  if (payload.bytes() <= rings_.capacity()) assembly.start = Clock::now();
  assemble(sender, payload);
}

void Sorter::assemble(int sender, const Region& payload) {
  Assembly& assembly = assemblies_[topology_.seat_of[sender]];
  const std::size_t bytes = assembly.letter != nullptr ? assembly.letter->tensor.bytes() : 0;
  assembly.rest.slice(0, payload.bytes())
      .write(payload.data(), {.claim_source = assembly.way == Way::cached,
                              .bypass_cache = bytes >= tuning::smallest_beyond_cache});
  assembly.rest = assembly.rest.slice(payload.bytes(), assembly.rest.bytes());
  if (!assembly.rest.empty()) return;
  const auto [rest, letter, way, start] = std::exchange(assembly, {});
  if (start) group_.chooser.record(Chooser::mail, bytes, way, Clock::now() - *start);
  if (letter != nullptr) end(*letter);
}

/// Returns true once all of the item has gone.
bool Sorter::transmit(int rank, Outgoing& item) {
  const Mail kind = item.envelope.kind;
  Region payload;
  if (kind == Mail::message || kind == Mail::stream) payload = Region(item.ends->tensor);
  if (item.envelope.readable) payload = Region(&item.location, sizeof item.location);
  if (!topology_.is_near(rank)) {
    Courier& courier = courier_.value();
    if (kind == Mail::stream && item.ends->coding)
      return courier.send_coded(rank, payload, *item.ends->coding);
    return kind == Mail::stream ? courier.send_stream(rank, payload, item.envelope.strided)
                                : courier.put(rank, item.envelope, payload);
  }
  do {
    const Region piece = payload.slice(item.sent, rings_.capacity());
    if (!rings_.put(topology_.seat_of[rank], item.envelope, piece)) return false;
    item.sent += piece.bytes();
  } while (item.sent < payload.bytes());
  return true;
}

void Sorter::advance(int rank, Correspondent& correspondent) {
  auto& [outbox, offered, accepted] = correspondent;
  for (; !outbox.empty() && transmit(rank, outbox.front()); outbox.pop_front()) {
    if (outbox.front().ends != nullptr) end(*outbox.front().ends);
  }
  for (; !topology_.is_near(rank) && !accepted.empty(); accepted.pop_front()) {
    const auto [letter, strided, coded] = accepted.front();
    const Region tensor(letter->tensor);
    Courier& courier = courier_.value();
    // Posts the sentinel now. Its notice could otherwise reach a sender that has just left, and the
    // reset of that connection would discard the end of the stream.
    courier.has_lost(rank);
    if (!(coded ? courier.receive_coded(rank, tensor)
                : courier.receive_stream(rank, tensor, strided)))
      return;
    end(*letter);
  }
}

void Sorter::end(Letter& letter, std::exception_ptr error) {
  const std::size_t index = letter.index;
  std::swap(open_[index], open_.back());
  open_[index]->index = index;
  ended.push_back({std::move(open_.back()), std::move(error)});
  open_.pop_back();
}

bool Sorter::has_gone(int rank) {
  return topology_.is_near(rank) ? group_.presence(topology_.seat_of[rank]) != Group::Presence::here
                                 : courier_.value().has_lost(rank);
}

/// `has_gone` as of a moment ago, for a rank of this host. It is cheap enough for every send.
bool Sorter::was_gone(int rank) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const std::int64_t tenths = now.tv_sec * 10 + now.tv_nsec / 100'000'000;
  Sighting& sighting = sightings_[topology_.seat_of[rank]];
  if (sighting.tenths != tenths) sighting = {tenths, has_gone(rank)};
  return sighting.gone;
}

std::vector<int> Sorter::find_departed() {
  std::vector<int> awaited;
  awaited.reserve(open_.size());
  for (const auto& letter : open_) awaited.push_back(letter->peer);
  std::ranges::sort(awaited);
  awaited.erase(std::unique(awaited.begin(), awaited.end()), awaited.end());
  std::erase_if(awaited, [&](int peer) {
    if (peer != any_source) return !has_gone(peer);
    for (int rank = 0; rank < topology_.size(); ++rank) {
      if (rank != topology_.rank && !has_gone(rank)) return true;
    }
    return topology_.size() == 1;
  });
  return awaited;
}

void Sorter::end_letters_for(const std::vector<int>& departed) {
  for (const auto& letter : std::vector(open_)) {
    const int peer = letter->peer;
    if (!std::ranges::contains(departed, peer)) continue;
    const bool near = peer != any_source && topology_.is_near(peer);
    const std::string text =
        near ? group_.describe_loss(topology_.seat_of[peer], letter->describe())
             : fmt::format("{} gone while rank {} waited in {}",
                           peer == any_source ? "all other ranks have"
                                              : fmt::format("rank {} on another host has", peer),
                           topology_.rank, letter->describe());
    // A receive that nothing has matched harms no other call, unless its sender is known to have
    // died: a program may well end with one open.
    const bool died = near && group_.presence(topology_.seat_of[peer]) == Group::Presence::died;
    if (died || std::erase(expected_, letter.get()) == 0) group_.fail(ErrorCode::peer_lost, text);
    end(*letter, std::make_exception_ptr(Error(ErrorCode::peer_lost, text)));
  }
}

void Sorter::end_all(const std::exception_ptr& error) {
  courier_.reset();
  expected_.clear();
  arrivals_.clear();
  busy_.clear();
  while (!open_.empty()) end(*open_.back(), error);
}

}  // namespace plait::comm
