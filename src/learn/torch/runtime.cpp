#include "learn/runtime.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/randn.h>
#include <omp.h>

#include "learn/cpu/processor.hpp"
#include "learn/export/archive.hpp"
#include "learn/export/loss.hpp"
#include "learn/export/program.hpp"
#include "learn/messages.hpp"
#include "learn/store/files.hpp"
#include "learn/torch/compiled.hpp"
#include "learn/torch/exported.hpp"
#include "learn/torch/network.hpp"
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

std::unique_ptr<Function> open_function(Archive archive, std::string_view bytes,
                                        at::Device device) {
  switch (archive.kind) {
    case Archive::Kind::torchscript:
      return open_script(bytes, archive, device);
    case Archive::Kind::exported:
      return open_exported(std::move(archive), device);
    case Archive::Kind::compiled:
      return open_compiled(archive, device);
    default:
      refuse(archive.origin + " is from torch.save, which stores no graph; save the module with " +
             "torch.export.save, or give a state dict to load_model");
  }
}

Records read_tensors_in(const Archive& archive, std::string_view bytes) {
  switch (archive.kind) {
    case Archive::Kind::torchscript:
      return read_script_tensors(bytes);
    case Archive::Kind::exported:
      return read_all(Program::read(archive).state(), archive);
    case Archive::Kind::pickled:
      return read_all(find_state_dict(archive), archive);
    default:
      refuse(archive.origin + " is an AOTInductor package, whose weights cannot be read; name it " +
             "as the model's filename in the configuration");
  }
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

  OpenedNetwork open_network(const std::filesystem::path& file, Device device) override {
    return open(file, device, Role::network);
  }

  std::unique_ptr<Loss> open_loss(const std::filesystem::path& file, Device device) override {
    return loss_from(open(file, device, Role::loss).network, file.string(), processor(device));
  }

  std::string write_parameters(const Records& tensors, const Attachments& attachments) override {
    return with_torch(ErrorCode::internal, "could not save the model",
                      [&] { return write_script_parameters(tensors, attachments); });
  }

  SavedModel read_model(std::string_view bytes, const std::string& origin) override {
    return with_torch(ErrorCode::corrupt_data, "could not read " + origin, [&] {
      const Archive archive = Archive::read(bytes, origin);
      return SavedModel{read_tensors_in(archive, bytes), archive.attachments()};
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

  void set_cudnn_benchmark(bool enabled) override {
    at::globalContext().setBenchmarkCuDNN(enabled);
  }

  void set_cuda_allow_tf32(bool enabled) override {
    with_torch(ErrorCode::internal, "could not set torch's precision", [&] {
      at::globalContext().setAllowTF32CuBLAS(enabled);
      at::globalContext().setAllowTF32CuDNN(enabled);
    });
  }

 private:
  OpenedNetwork open(const std::filesystem::path& file, Device device, Role role) {
    Processor& arithmetic = processor(device);
    const std::string origin = file.string();
    const FileBytes mapped = map_file(file);
    return with_torch(ErrorCode::corrupt_data, "could not open " + origin, [&] {
      Archive archive = Archive::read(mapped.bytes, origin);
      Attachments attachments = archive.attachments();
      auto function = open_function(std::move(archive), mapped.bytes, torch_device(device));
      return OpenedNetwork{make_network(std::move(function), origin, role, *this, arithmetic),
                           std::move(attachments)};
    });
  }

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
