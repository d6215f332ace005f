#include <oneapi/ccl.hpp>
#include <stdexcept>

#include "mpi_peer.hpp"

// The CPU build of oneCCL comes as an archive that lacks these hooks for Intel's profiler. A null
// hook is one that is switched off.
extern "C" {
void* __itt_domain_create_ptr__3_0;
void* __itt_event_create_ptr__3_0;
void* __itt_event_end_ptr__3_0;
void* __itt_event_start_ptr__3_0;
void* __itt_metadata_add_ptr__3_0;
void* __itt_string_handle_create_ptr__3_0;
void* __itt_task_begin_ptr__3_0;
void* __itt_task_end_ptr__3_0;
void* __itt_thread_set_name_ptr__3_0;
}

namespace plait::bench {
namespace {

/// oneCCL's allreduce. Intel MPI starts the ranks and carries its messages.
class OnecclPeer : public MpiPeer {
 public:
  [[nodiscard]] std::string version() const override { return ccl::get_library_version().full; }

  void run(const Call& call) override {
    if (call.kind != Kind::allreduce) throw std::invalid_argument("oneCCL only runs allreduce");
    ccl::allreduce(call.output, call.output, call.count, ccl::datatype::float32,
                   ccl::reduction::sum, communicator_)
        .wait();
  }

 private:
  [[nodiscard]] ccl::communicator connect() const {
    ccl::init();
    auto store = rank() == root ? ccl::create_main_kvs() : nullptr;
    auto address = store ? store->get_address() : ccl::kvs::address_type{};
    MPI_Bcast(address.data(), static_cast<int>(address.size()), MPI_BYTE, root, MPI_COMM_WORLD);
    return ccl::create_communicator(size(), rank(), store ? store : ccl::create_kvs(address));
  }

  ccl::communicator communicator_ = connect();
};

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  return plait::bench::time_beside<plait::bench::OnecclPeer>(argc, argv);
}
