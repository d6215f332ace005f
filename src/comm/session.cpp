#include "comm/session.hpp"

#include <sched.h>

#include "core/fail.hpp"
#include "core/settings.hpp"
#include "shm/per_process.hpp"
#include "shm/server.hpp"

namespace plait::comm {
namespace {

constexpr std::uint64_t protocol_version = 1;

struct Inherited {
  std::vector<std::shared_ptr<void>> parts;
};

/// The first round.
struct Hello {
  std::uint64_t protocol;
  std::uint64_t address;
  Channel::End end;
  std::uint64_t version_hash;
};

/// The second.
struct Seating {
  std::int64_t leader;
  std::uint64_t board;
  std::array<std::uint64_t, 2> unused;
};

template <class Record>
std::vector<Record> exchange(Bootstrap& bootstrap, const Record& own, Seconds timeout) {
  static_assert(sizeof own == Session::meeting_bytes);
  const auto all = bootstrap.allgather({reinterpret_cast<const char*>(&own), sizeof own}, timeout);
  std::vector<Record> records(bootstrap.size());
  for (std::size_t rank = 0; rank < records.size(); ++rank) {
    if (all.size() != records.size() || all[rank].size() != sizeof own) {
      fail(ErrorCode::mismatch, "rank {} does not speak this version of Plait", rank);
    }
    std::memcpy(&records[rank], all[rank].data(), sizeof own);
  }
  return records;
}

std::uint64_t version_hash() {
  std::uint64_t hash = 0;
  for (const char letter : std::string_view(PLAIT_VERSION)) hash = hash * 131 + letter;
  return hash;
}

std::shared_ptr<shm::Segment> fetch_board(shm::Peer& leader, int leader_rank, std::uint64_t id,
                                          Seconds timeout) {
  const auto start = Clock::now();
  auto segment = leader.fetch(id, [&] {
    poll_interrupt();
    if (Clock::now() - start < timeout) return;
    fail(ErrorCode::timeout, "timed out after {:g} s waiting for rank {} to form the group",
         timeout.count(), leader_rank);
  });
  if (!segment) fail(ErrorCode::peer_lost, "rank {} went away while the group formed", leader_rank);
  return segment;
}

std::shared_ptr<Group> meet(Bootstrap& bootstrap, Seconds timeout,
                            const std::optional<Session::Inheritance>& inheritance) {
  const int rank = bootstrap.rank();
  check_rank(rank, bootstrap.size(), "rank");
  const Hello own{protocol_version, shm::own_address(),
                  inheritance ? inheritance->end : Channel::End{}, version_hash()};
  const auto hellos = exchange(bootstrap, own, timeout);

  // A rank is on this host if its socket answers, whatever its host name says.
  std::vector<std::shared_ptr<shm::Peer>> peers;
  std::vector<int> near;
  std::vector<Channel::End> ends;
  for (int other = 0; other < bootstrap.size(); ++other) {
    if (hellos[other].protocol != own.protocol || hellos[other].version_hash != own.version_hash) {
      fail(ErrorCode::mismatch, "rank {} runs Plait {} and rank {} another version; install one",
           rank, PLAIT_VERSION, other);
    }
    ends.push_back(hellos[other].end);
    if (auto peer = shm::Peer::reach(hellos[other].address)) {
      peers.push_back(std::move(peer));
      near.push_back(other);
    }
  }
  const int leader = near.at(0);
  const Board::Layout layout(static_cast<int>(near.size()));
  auto segment = rank == leader ? shm::Segment::create(layout.total_bytes()) : nullptr;
  const auto seatings =
      exchange(bootstrap, Seating{leader, segment ? segment->id() : 0, {}}, timeout);
  std::vector<int> leaders;
  leaders.reserve(seatings.size());
  for (const Seating& seating : seatings) leaders.push_back(static_cast<int>(seating.leader));
  Topology topology(rank, leaders);
  if (topology.neighbours() != near) {
    fail(ErrorCode::peer_lost, "one of {} went away while the group formed", name_ranks(near));
  }

  std::optional<Channel> channel;
  if (topology.hosts() > 1) {
    auto engine =
        inheritance ? inheritance->network->engine->split(seatings[0].board, rank, topology.size())
                    : bootstrap.make_engine();
    if (engine) {
      channel.emplace(std::move(engine), rank, topology.size());
    } else if (inheritance) {
      channel.emplace(inheritance->network, std::move(ends), rank);
    } else {
      fail(ErrorCode::unavailable,
           "the ranks are on {} hosts (or under different users or network namespaces), and there "
           "is no engine between them; start them with mpirun, or through torch.distributed",
           topology.hosts());
    }
  }
  if (!segment) segment = fetch_board(*peers[0], leader, seatings[leader].board, timeout);
  Board board(std::move(segment), topology.seats(), topology.seat());
  return std::make_shared<Group>(std::move(topology), std::move(board), std::move(peers),
                                 std::move(channel), timeout);
}

/// Finds out, through the group's first collectives, what the host allows.
void survey_host(Group& group, Queue& queue) {
  struct Facts {
    cpu_set_t cores;
    std::uint64_t probe_address;
    std::uint64_t probe_value;
  };
  const std::uint64_t probe = shm::random_id();
  Facts own{{}, reinterpret_cast<std::uintptr_t>(&probe), probe};
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  std::vector<Facts> facts(group.topology.size());
  queue.run({Kind::allgather, TensorView(&own, 1), TensorView(facts)});

  cpu_set_t cores = own.cores;
  std::vector<std::uint8_t> single_copy(group.topology.hosts(), 1);
  std::uint8_t& allowed = single_copy[group.topology.host()];
  allowed = Settings::from_environment().single_copy ? 1 : 0;
  for (int seat = 0; seat < group.topology.seats(); ++seat) {
    const Facts& theirs = facts[group.topology.neighbours()[seat]];
    CPU_OR(&cores, &cores, &theirs.cores);
    if (allowed != 0 && !group.can_read(seat, theirs.probe_address, theirs.probe_value))
      allowed = 0;
  }
  const TensorView verdicts(single_copy);
  queue.run({Kind::allreduce, verdicts, verdicts, Op::min});
  group.single_copy = allowed != 0;
  group.crowded = CPU_COUNT(&cores) < group.topology.seats();
}

}  // namespace

Session::Session(Bootstrap& bootstrap, Seconds timeout,
                 const std::optional<Inheritance>& inheritance)
    : group(meet(bootstrap, timeout, inheritance)),
      queue(std::make_shared<Queue>(group)),
      mailroom(std::make_shared<Mailroom>(group)) {
  group->check_mail = [weak = std::weak_ptr(mailroom)] {
    if (const auto alive = weak.lock()) alive->check();
  };
  survey_host(*group, *queue);
  // Ranks that are threads of one process share the leader's segment.
  shm::Segment& board = group->board.segment();
  if (group->topology.seat() == 0 || !shm::Segment::find(board.id())) board.close_descriptor();
  log_verbose(fmt::format(
      "rank {} of {} shares its host with {}; engine: {}; single copy: {}", group->topology.rank,
      group->topology.size(), name_ranks(group->topology.neighbours()),
      group->channel ? group->channel->traits().name : "none", group->single_copy));
}

Session::~Session() {
  if (!group->inherited()) {
    leave();
    return;
  }
  // The parent's threads and locks did not come along, so a forked child must destroy nothing.
  auto& kept = shm::per_process<Inherited>().parts;
  kept.insert(kept.end(), {queue, mailroom});
}

void Session::leave() {
  group->close();
  // Failures first: once a rank has left, its peers expect it to have done its part.
  queue->stop();
  mailroom->stop();
  group->leave();
}

}  // namespace plait::comm
