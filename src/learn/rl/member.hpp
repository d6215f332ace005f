#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "learn/rl/experience.hpp"
#include "learn/staging.hpp"
#include "learn/trainer.hpp"

namespace plait::learn {

/// What a load does once everything has been checked. None of these fails.
using Commits = std::vector<std::function<void()>>;

/// One of an agent's networks. Wherever it runs, it takes and gives float32 on the host.
class Member {
 public:
  Member(std::string name, const NetworkSpec& spec, Runtime& runtime, Processor& processor);
  Member(std::string name, std::unique_ptr<Network> network, Runtime& runtime,
         Processor& processor);
  Member(Member&&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::optional<DenseSpec>& dense() const { return dense_; }
  [[nodiscard]] Network& network() const { return *network_; }
  [[nodiscard]] Processor& processor() const { return processor_; }

  /// The specs and the group must outlive it.
  void train_with(const OptimizerSpec& optimizer, const ScheduleSpec& schedule, const Group& group);
  [[nodiscard]] Trainer& trainer() const { return *trainer_; }

  /// Throws unless there are from `least` to `most` outputs, each with a row for every sample.
  Arrays forward(std::initializer_list<Array> inputs, const Pass& pass, std::size_t least = 1,
                 std::size_t most = 1);

  /// An empty gradient stands for zeros. Returns that of the input that the pass asked for, if any.
  Floats backward(std::span<const Floats> gradients, const Array& weight_gradients = {});

  /// Orthogonal weights and no biases, as critics start.
  void start_orthogonal();

  /// weights = rho weights + (1 - rho) live's
  void follow(const Member& live, double rho);
  void copy(const Member& live);

  /// The optimizer's state; the weights are the caller's business.
  void save(Records& shared, Records& own) const;
  /// Adds to `afresh` what cannot be restored. `own` may be null.
  void load(const Records& shared, const Records* own, Commits& commits,
            std::vector<std::string>& afresh);

  /// Throws now unless `tensors` fits, and sets the weights at the commit.
  void load_weights(Records tensors, const std::string& origin, Commits& commits);
  void write(const Records& tensors);

 private:
  Array on_host(const Array& array, Buffer& buffer);

  std::string name_;
  std::optional<DenseSpec> dense_;
  Runtime& runtime_;
  Processor& processor_;
  std::unique_ptr<Network> network_;
  std::function<std::shared_ptr<Trainer>()> new_trainer_;
  std::shared_ptr<Trainer> trainer_;

  Stages input_stages_{runtime_, processor_};
  Stages gradient_stages_{runtime_, processor_};
  std::vector<Array> inputs_;
  Arrays outputs_;
  std::vector<Array> host_outputs_;
  std::vector<Buffer> output_buffers_;
  std::vector<Array> gradients_;
  Buffer input_gradient_;
  std::uint64_t asked_ = 0;
};

}  // namespace plait::learn
