#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "capi/handles.hpp"
#include "core/fail.hpp"

using plait::Communicator;
using plait::ErrorCode;
using plait::capi::group_of;
using plait::capi::guarded;
using plait::capi::required;
using plait::capi::to_timeout;

namespace {

class CallbackBootstrap : public plait::Bootstrap {
 public:
  CallbackBootstrap(int rank, int size, plait_allgather_fn callback, void* context)
      : rank_(rank), size_(size), callback_(&required(callback, "allgather")), context_(context) {
    if (rank < 0 || rank >= size) {
      plait::fail(ErrorCode::invalid_argument, "there is no rank {} in a group of {}", rank, size);
    }
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::vector<std::string> allgather(const std::string& mine, plait::Seconds timeout) override {
    std::string all(mine.size() * size_, '\0');
    if (const int code =
            callback_(context_, mine.data(), mine.size(), all.data(), timeout.count())) {
      plait::fail(ErrorCode::engine, "the allgather callback returned {}", code);
    }
    std::vector<std::string> parts;
    parts.reserve(size_);
    for (int i = 0; i < size_; ++i) parts.push_back(all.substr(i * mine.size(), mine.size()));
    return parts;
  }

 private:
  int rank_;
  int size_;
  plait_allgather_fn callback_;
  void* context_;
};

template <class Connect>
plait_result_t make_comm(plait_comm_t* comm, const Connect& connect) {
  return guarded([&] {
    required(comm, "for the new handle") = nullptr;
    std::optional<Communicator> group = connect();
    if (group) *comm = new plait_comm{std::move(*group)};
  });
}

}  // namespace

plait_result_t plait_comm_from_environment(double timeout, plait_comm_t* comm) {
  return make_comm(comm, [&] { return Communicator::from_environment(to_timeout(timeout)); });
}

plait_result_t plait_comm_from_mpi_F(int mpi_handle, double timeout, plait_comm_t* comm) {
  return make_comm(comm,
                   [&] { return Communicator::from_mpi_handle(mpi_handle, to_timeout(timeout)); });
}

plait_result_t plait_comm_connect(int rank, int size, plait_allgather_fn allgather, void* context,
                                  double timeout, plait_comm_t* comm) {
  return make_comm(comm, [&] {
    CallbackBootstrap bootstrap(rank, size, allgather, context);
    return Communicator::connect(bootstrap, to_timeout(timeout));
  });
}

plait_result_t plait_comm_split(plait_comm_t comm, int color, int key, plait_comm_t* group) {
  return make_comm(group, [&] { return group_of(comm).split(color, key); });
}

plait_result_t plait_comm_abort(plait_comm_t comm, const char* reason) {
  return guarded([&] { group_of(comm).abort(reason == nullptr ? "" : reason); });
}

plait_result_t plait_comm_close(plait_comm_t comm) {
  return guarded([&] { group_of(comm).close(); });
}

void plait_comm_destroy(plait_comm_t comm) { delete comm; }

plait_result_t plait_comm_rank(plait_comm_t comm, int* rank) {
  return guarded([&] { required(rank, "rank") = group_of(comm).rank(); });
}

plait_result_t plait_comm_size(plait_comm_t comm, int* size) {
  return guarded([&] { required(size, "size") = group_of(comm).size(); });
}

plait_result_t plait_comm_hosts(plait_comm_t comm, const int** hosts) {
  return guarded([&] { required(hosts, "hosts") = group_of(comm).hosts().data(); });
}

plait_result_t plait_comm_engine(plait_comm_t comm, const char** name) {
  return guarded([&] { required(name, "name") = required(comm, "comm").engine.c_str(); });
}

plait_result_t plait_comm_timeout(plait_comm_t comm, double* timeout) {
  return guarded([&] { required(timeout, "timeout") = group_of(comm).timeout().count(); });
}

plait_result_t plait_comm_set_timeout(plait_comm_t comm, double timeout) {
  return guarded([&] { group_of(comm).set_timeout(plait::Seconds(timeout)); });
}

plait_result_t plait_comm_traffic(plait_comm_t comm, plait_traffic_t* traffic) {
  return guarded([&] {
    const auto [read, written, sent, received] = group_of(comm).traffic();
    required(traffic, "traffic") = {read, written, sent, received};
  });
}

plait_result_t plait_comm_staging_bytes(plait_comm_t comm, size_t* bytes) {
  return guarded([&] { required(bytes, "bytes") = group_of(comm).staging_bytes(); });
}

plait_result_t plait_comm_status(plait_comm_t comm) {
  return guarded([&] {
    if (const auto failure = group_of(comm).failure()) std::rethrow_exception(failure);
  });
}
