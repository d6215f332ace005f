#include "comm/executor.hpp"

#include "comm/overlap.hpp"

namespace plait::comm {

Executor::Executor(Group& group) : group_(group), host_(group) {
  if (group.channel) cluster_.emplace(group, host_);
}

void Executor::run(Plan& plan, Timeout timeout) {
  group_.check_usable();
  std::optional<Overlap> overlap;
  try {
    CollectiveWatch watch(group_, plan.call.kind,
                          timeout.value_or(group_.timeout.load(std::memory_order_relaxed)));
    overlap.emplace(plan);
    if (cluster_) {
      cluster_->run(plan, watch);
    } else {
      host_.run(plan, watch);
    }
    watch.finish();
  } catch (...) {
    group_.record_current_exception(plan.pattern().name);
    if (cluster_) cluster_->cancel();
    throw;
  }
  overlap->deliver();
}

Traffic Executor::traffic() const {
  return {host_.bytes_read.total(), host_.bytes_written.total(),
          cluster_ ? cluster_->bytes_sent.total() : 0,
          cluster_ ? cluster_->bytes_received.total() : 0};
}

std::size_t Executor::private_bytes() const {
  return host_.private_bytes() + (cluster_ ? cluster_->private_bytes() : 0);
}

}  // namespace plait::comm
