#include "comm/mpi/library.hpp"
#include "core/fail.hpp"

namespace plait::mpi {
namespace {

void check_running() {
  if (finalized()) fail(ErrorCode::engine, "MPI was finalized before this communicator was closed");
}

class MpiTransfer final : public Transfer {
 public:
  MpiTransfer(std::span<const Engine::Message> messages, MPI_Comm communicator)
      : requests_(messages.size()), start_result_(finalized() ? MPI_ERR_OTHER : MPI_SUCCESS) {
    for (std::size_t i = 0; i < messages.size() && start_result_ == MPI_SUCCESS; ++i) {
      const auto& [direction, peer, tag, data, bytes] = messages[i];
      const auto count = static_cast<int>(bytes);
      MPI_Request* handle = &requests_.handles[i];
      requests_.is_receive[i] = direction == Engine::Message::Direction::receive;
      peers_.push_back(peer);
      start_result_ =
          requests_.is_receive[i]
              ? MPI_Irecv(data, count, MPI_BYTE, peer == any_source ? MPI_ANY_SOURCE : peer, tag,
                          communicator, handle)
              : MPI_Isend(data, count, MPI_BYTE, peer, tag, communicator, handle);
    }
  }

  bool test() override {
    check_running();
    check(start_result_, "starting an MPI message");
    for (; finished_ < peers_.size(); ++finished_) {
      int done = 0;
      check(MPI_Test(&requests_.handles[finished_], &done, MPI_STATUS_IGNORE), "an MPI message");
      if (done == 0) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<int> waiting_for() const override {
    std::vector<int> peers;
    for (std::size_t i = finished_; i < peers_.size(); ++i) {
      int done = 0;
      if (i != finished_ && !finalized()) {
        MPI_Request_get_status(requests_.handles[i], &done, MPI_STATUS_IGNORE);
      }
      if (done == 0) peers.push_back(peers_[i]);
    }
    return peers;
  }

 private:
  Requests requests_;
  std::vector<int> peers_;
  std::size_t finished_ = 0;
  int start_result_;
};

class MpiEngine final : public Engine {
 public:
  explicit MpiEngine(MPI_Comm communicator) : communicator_(communicator) {
    int* max_tag = nullptr;
    int found = 0;
    int threads = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&max_tag), &found);
    MPI_Query_thread(&threads);
    traits_ = {"mpi", *max_tag, true, threads == MPI_THREAD_MULTIPLE};
  }
  MpiEngine(const MpiEngine&) = delete;
  MpiEngine& operator=(const MpiEngine&) = delete;
  ~MpiEngine() override {
    if (!finalized()) MPI_Comm_free(&communicator_);
  }

  [[nodiscard]] const Traits& traits() const override { return traits_; }

  std::unique_ptr<Transfer> start(std::span<const Message> messages,
                                  std::function<void()> /*on_done*/) override {
    return std::make_unique<MpiTransfer>(messages, communicator_);
  }

 private:
  MPI_Comm communicator_;
  Traits traits_;
};

}  // namespace

std::shared_ptr<Engine> make_engine(MPI_Comm communicator) {
  return std::make_shared<MpiEngine>(communicator);
}

}  // namespace plait::mpi
