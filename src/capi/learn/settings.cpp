#include "capi/learn/agents.hpp"
#include "capi/learn/models.hpp"
#include "learn/runtime.hpp"

using plait::capi::reported;

plait_result_t plait_set_manual_seed(int seed) {
  return reported([&] {
    // Seeding anew each time keeps what a learner draws independent of which others exist.
    const auto reseed = [&](auto& learner) {
      plait::learn::set_seed(seed);
      learner.reseed();
    };
    plait::capi::models.for_each(reseed);
    plait::capi::off_policy_agents.for_each(reseed);
    plait::capi::on_policy_agents.for_each(reseed);
    plait::learn::set_seed(seed);
  });
}

plait_result_t plait_set_cuda_manual_seed(int seed) {
  return reported([&] { plait_torch_runtime()->set_cuda_seed(seed); });
}

plait_result_t plait_set_cudnn_benchmark(bool flag) {
  return reported([&] { plait_torch_runtime()->set_cudnn_benchmark(flag); });
}

plait_result_t plait_set_cuda_allow_tf32(bool flag) {
  return reported([&] { plait_torch_runtime()->set_cuda_allow_tf32(flag); });
}

plait_result_t plait_set_threads(int count) {
  return reported([&] { plait::learn::set_threads(count); });
}

plait_result_t plait_get_threads(int* count) {
  return reported([&] { plait::capi::required(count, "count") = plait::learn::threads(); });
}
