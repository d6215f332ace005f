#include "learn/runtime.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/randn.h>
#include <omp.h>

#include "learn/cpu/processor.hpp"
#include "learn/export/archive.hpp"
#include "learn/messages.hpp"
#include "learn/torch/scope.hpp"
#include "learn/torch/script.hpp"
#include "learn/torch/tensors.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {
namespace {

/// Torch's threads within an operator are OpenMP's.
class OpenMpTeam final : public Team {
 public:
  [[nodiscard]] int team_size() const override { return omp_in_parallel() ? 1 : threads(); }

  void spread(int tasks, const std::function<void(int)>& task) override {
    // Always the whole team: libgomp ends the threads that a smaller one leaves out.
    const int size = tasks > 1 ? team_size() : 1;
#pragma omp parallel for num_threads(size) schedule(static, 1) if (size > 1)
    for (int i = 0; i < tasks; ++i) task(i);
  }
};

template <class Work>
auto with_generator(const Work& work) {
  const std::scoped_lock turn(generator_mutex());
  return with_torch(ErrorCode::internal, "could not use torch's generator", work);
}

void seed_generator(at::Generator generator, std::uint64_t seed) {
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

class TorchRuntime final : public Runtime {
 public:
  Processor& processor(Device device) override {
    if (device.kind != Device::Kind::cpu) {
      throw Error(ErrorCode::unavailable, "CUDA device " + std::to_string(device.index) +
                                              " is not available to the learner; use the CPU");
    }
    return *cpu_;
  }

  OpenedNetwork open_network(const std::filesystem::path& file, Device /*device*/) override {
    throw Error(ErrorCode::unavailable, file.string() + ": only built-in networks are available");
  }

  std::unique_ptr<Loss> open_loss(const std::filesystem::path& file, Device /*device*/) override {
    throw Error(ErrorCode::unavailable, file.string() + ": only built-in losses are available");
  }

  std::string write_parameters(const Records& tensors, const Attachments& attachments) override {
    return with_torch(ErrorCode::internal, "could not save the model",
                      [&] { return write_script_parameters(tensors, attachments); });
  }

  SavedModel read_model(std::string_view bytes, const std::string& origin) override {
    return with_torch(ErrorCode::corrupt_data, "could not read " + origin, [&] {
      const Archive archive = Archive::read(bytes, origin);
      return SavedModel{read_script_tensors(bytes), archive.attachments()};
    });
  }

  void set_seed(std::uint64_t seed) override {
    with_generator([&] { seed_generator(at::detail::getDefaultCPUGenerator(), seed); });
  }

  std::uint64_t draw_seed() override {
    return with_generator([] {
      at::Generator generator = at::detail::getDefaultCPUGenerator();
      const std::scoped_lock lock(generator.mutex());
      return generator.get<at::CPUGeneratorImpl>()->random64();
    });
  }

  void fill_uniform(const Array& values, double bound) override {
    with_generator([&] { tensor_of(values).uniform_(-bound, bound); });
  }

  void fill_orthogonal(const Array& values, double gain) override {
    if (values.count() == 0) return;
    with_generator([&] {
      const std::int64_t rows = values.shape[0];
      const std::int64_t columns = values.count() / rows;
      const at::Tensor normal = at::randn({rows, columns}, at::TensorOptions(at::kFloat));
      const auto [q, r] = at::linalg_qr(rows < columns ? normal.t() : normal);
      // The signs make the result uniform over all orthogonal matrices.
      const at::Tensor tall = q.mul(r.diag().sign()).mul(gain);
      tensor_of(values).view({rows, columns}).copy_(rows < columns ? tall.t() : tall);
    });
  }

  void set_cuda_seed(std::uint64_t seed) override {
    with_generator([&] {
      if (!at::hasCUDA()) return;
      for (at::DeviceIndex i = 0; i < at::detail::getCUDAHooks().deviceCount(); ++i) {
        seed_generator(at::globalContext().defaultGenerator({at::kCUDA, i}), seed);
      }
    });
  }

  void set_cudnn_benchmark(bool enabled) override { at::globalContext().setBenchmarkCuDNN(enabled); }

  void set_cuda_allow_tf32(bool enabled) override {
    with_torch(ErrorCode::internal, "could not set torch's precision", [&] {
      at::globalContext().setAllowTF32CuBLAS(enabled);
      at::globalContext().setAllowTF32CuDNN(enabled);
    });
  }

 private:
  OpenMpTeam team_;
  std::unique_ptr<Processor> cpu_ = cpu::make_processor(team_);
};

}  // namespace
}  // namespace plait::learn

plait::learn::Runtime* plait_torch_runtime() {
  // Never destroyed: a model may outlive this library's other statics.
  static auto* const runtime = new plait::learn::TorchRuntime;
  return runtime;
}
