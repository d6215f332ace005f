#include "plait/comm/communicator.hpp"

#include <algorithm>

#include "comm/launch.hpp"
#include "comm/session.hpp"
#include "core/fail.hpp"
#include "core/settings.hpp"

namespace plait {
namespace {

using comm::Session;

Seconds initial_timeout(Timeout timeout) {
  const Seconds from_settings = Settings::from_environment().timeout;
  return checked_timeout(timeout.value_or(from_settings));
}

/// A new group meets through its parent, whose ranks all take part in each round.
class SplitBootstrap final : public Bootstrap {
 public:
  SplitBootstrap(const Communicator& parent, std::vector<int> members)
      : parent_(parent), members_(std::move(members)) {}

  [[nodiscard]] int rank() const override {
    return static_cast<int>(std::ranges::find(members_, parent_.rank()) - members_.begin());
  }
  [[nodiscard]] int size() const override { return static_cast<int>(members_.size()); }

  std::vector<std::string> allgather(const std::string& mine, Seconds /*timeout*/) override {
    std::string all(mine.size() * parent_.size(), '\0');
    parent_.allgather(mine, all);
    std::vector<std::string> parts;
    parts.reserve(members_.size());
    for (const int member : members_)
      parts.push_back(all.substr(member * mine.size(), mine.size()));
    return parts;
  }

 private:
  const Communicator& parent_;
  std::vector<int> members_;
};

}  // namespace

Communicator::Communicator(std::shared_ptr<Session> session) : session_(std::move(session)) {}

Communicator Communicator::from_environment(Timeout timeout) {
  return connect(*comm::launcher_bootstrap(initial_timeout(timeout)), timeout);
}

Communicator Communicator::from_mpi_handle(int handle, Timeout timeout) {
  return connect(*comm::mpi_bootstrap(&handle, initial_timeout(timeout)), timeout);
}

Communicator Communicator::connect(Bootstrap& bootstrap, Timeout timeout) {
  return Communicator(std::make_shared<Session>(bootstrap, initial_timeout(timeout), std::nullopt));
}

int Communicator::rank() const { return session_->group->topology.rank; }

int Communicator::size() const { return session_->group->topology.size(); }

const std::vector<int>& Communicator::hosts() const { return session_->group->topology.host_of; }

std::string Communicator::engine() const {
  const auto& channel = session_->group->channel;
  return channel ? channel->traits().name : "";
}

void Communicator::execute(const comm::Arguments& call) const { session_->queue->run(call); }

Work Communicator::start(Collective call, std::function<void()> prepare) const {
  return Work(session_->queue->start(std::move(call), std::move(prepare)));
}

void Communicator::send(const TensorView& tensor, int destination, std::int64_t tag,
                        Timeout timeout, const std::optional<Compression>& compression) const {
  session_->mailroom->run({tensor, destination, tag, true, compression ? &*compression : nullptr},
                          timeout);
}

int Communicator::recv(const TensorView& tensor, int source, std::int64_t tag,
                       Timeout timeout) const {
  return session_->mailroom->run({tensor, source, tag, false}, timeout);
}

Work Communicator::isend(const TensorView& tensor, int destination, std::int64_t tag,
                         const std::optional<Compression>& compression) const {
  return Work(session_->mailroom->start(
      {tensor, destination, tag, true, compression ? &*compression : nullptr}));
}

Work Communicator::irecv(const TensorView& tensor, int source, std::int64_t tag) const {
  return Work(session_->mailroom->start({tensor, source, tag, false}));
}

std::optional<Communicator> Communicator::split(int color, int key) const {
  struct Choice {
    int color;
    int key;
  };
  const Choice own{color, key};
  std::vector<Choice> choices(size());
  allgather({&own, 1}, choices);
  std::vector<int> members;
  for (int other = 0; other < size(); ++other) {
    if (color >= 0 && choices[other].color == color) members.push_back(other);
  }
  std::ranges::sort(members, {}, [&](int other) { return std::pair(choices[other].key, other); });

  SplitBootstrap bootstrap(*this, std::move(members));
  comm::Group& group = *session_->group;
  try {
    if (color < 0) {
      for (int round = 0; round < Session::meeting_rounds; ++round) {
        bootstrap.allgather(std::string(Session::meeting_bytes, '\0'), timeout());
      }
      return std::nullopt;
    }
    std::optional<Session::Inheritance> inheritance;
    if (group.channel) inheritance = {group.channel->network(), group.channel->new_end()};
    return Communicator(std::make_shared<Session>(bootstrap, timeout(), inheritance));
  } catch (...) {
    group.record_current_exception("split");
    throw;
  }
}

Seconds Communicator::timeout() const { return session_->group->timeout; }

void Communicator::set_timeout(Seconds timeout) const {
  session_->group->timeout = checked_timeout(timeout);
}

void Communicator::abort(const std::string& reason) const {
  if (session_->group->inherited()) return;
  session_->group->record_failure(
      ErrorCode::aborted,
      fmt::format("rank {} aborted the group{}{}", rank(), reason.empty() ? "" : ": ", reason));
}

std::exception_ptr Communicator::failure() const { return session_->group->failure(); }

void Communicator::close() const {
  if (session_->group->inherited()) return;
  try {
    session_->queue->flush();
    session_->mailroom->flush();
  } catch (...) {
    session_->leave();
    throw;
  }
  session_->leave();
}

Traffic Communicator::traffic() const { return session_->queue->executor().traffic(); }

std::size_t Communicator::staging_bytes() const {
  return session_->group->board.layout().area_bytes + session_->queue->executor().private_bytes();
}

}  // namespace plait
