#include <algorithm>

#include "core/fail.hpp"
#include "learn/model_state.hpp"
#include "learn/store/checkpoint.hpp"
#include "learn/store/files.hpp"
#include "learn/store/model_file.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

namespace fs = std::filesystem;

DType widest_type(const Records& tensors) {
  const bool is_wide = std::ranges::any_of(
      tensors, [](const auto& named) { return named.second.array.dtype == DType::float64; });
  return is_wide ? DType::float64 : DType::float32;
}

}  // namespace

Model::State::Scaling Model::State::scaling_for(const std::optional<Description>& saved,
                                                const std::string& origin) const {
  if (!saved) return scaling;
  if (saved->scaling.empty()) return Scaling(spec.scaling);
  if (!spec.scaling.empty() && spec.scaling != saved->scaling) {
    fail(ErrorCode::invalid_argument,
         "{} was trained with another scaling than the configuration has; leave out the section "
         "'scaling', and the file's own is used",
         origin);
  }
  return Scaling(saved->scaling);
}

std::string Model::State::file_bytes(Attachments attachments) const {
  return model_bytes(processor, *parts.network, {0, spec.network.dense, scaling.spec},
                     std::move(attachments));
}

std::vector<std::pair<std::string, Array>> Model::weights() const {
  return list_tensors(*state_->parts.network);
}

void Model::read_weights(const std::string& name, const TensorView& values,
                         const Call& call) const {
  const CallScope scope(call);
  give_tensor(state_->runtime, state_->processor, *state_->parts.network, name, values);
}

void Model::write_weights(std::span<const std::pair<std::string, TensorView>> named,
                          const Call& call) {
  const CallScope scope(call);
  State& state = *state_;
  Records tensors;
  for (const auto& [name, values] : named) {
    tensors[name] = take_tensor(state.runtime, state.processor, *state.parts.network, name, values);
  }
  if (state.follows_data() && widest_type(tensors) == DType::float64) {
    state.change_type(DType::float64);
    state.least_type = DType::float64;
  }
  write_tensors(state.processor, *state.parts.network, tensors);
  if (state.parts.trainer) state.parts.trainer->distrust();
}

void Model::save_model(const fs::path& file) const {
  const CallScope scope;
  const std::string bytes = state_->file_bytes({});
  replace_file(file, [&](const Sink& sink) { sink(bytes); });
}

void Model::load_model(const fs::path& file) {
  const CallScope scope;
  State& state = *state_;
  const auto saved =
      ModelFile::read(file, state.runtime, *state.parts.network, state.spec.network.dense);
  State::Scaling scaling = state.scaling_for(saved.description, saved.origin);
  if (state.follows_data()) {
    state.change_type(widest_type(saved.tensors));
    state.least_type = state.dtype();
  }
  write_tensors(state.processor, *state.parts.network, saved.tensors);
  state.scaling = std::move(scaling);
  if (state.parts.trainer) state.parts.trainer->distrust();
}

void Model::save_checkpoint(const fs::path& folder) const {
  const CallScope scope;
  const State& state = *state_;
  Checkpoint checkpoint;
  checkpoint.shared["step_train"] = record_of<std::int64_t>({state.steps.train});
  checkpoint.fallback = {
      {"step_inference", record_of<std::int64_t>({state.steps.inference})},
      {"seed", record_of<std::uint64_t>({state.seed})},
      {"given_float64", record_of<std::int64_t>({state.least_type == DType::float64})}};
  checkpoint.own = checkpoint.fallback;
  if (const auto& trainer = state.parts.trainer) {
    add_under(checkpoint.shared, "optimizer/", trainer->shared_state());
    add_under(checkpoint.own, "accumulated/", trainer->own_state());
  }
  write_checkpoint(
      model_file_in(folder), state.group, checkpoint,
      checksum(read_tensors(state.processor, *state.parts.network)),
      [&](Attachments attachments) { return state.file_bytes(std::move(attachments)); });
}

Steps Model::load_checkpoint(const fs::path& folder) {
  const CallScope scope;
  State& state = *state_;
  const fs::path file = model_file_in(folder);
  auto saved = ModelFile::read(file, state.runtime, *state.parts.network, state.spec.network.dense);
  const LoadedCheckpoint checkpoint = read_checkpoint(file, state.group, saved.attachments);
  State::Scaling scaling = state.scaling_for(saved.description, saved.origin);
  if (saved.description && saved.description->scaling.empty() && !scaling.spec.empty()) {
    fail(ErrorCode::invalid_argument,
         "{} was trained with no scaling, and the configuration has one; leave out the section "
         "'scaling', or take the weights alone with load_model",
         saved.origin);
  }
  const Records& own = checkpoint.why_no_own ? checkpoint.fallback : checkpoint.own;
  const Steps steps{values_of<std::int64_t>(checkpoint.shared, "step_train", 1)[0],
                    values_of<std::int64_t>(own, "step_inference", 1)[0]};
  const std::uint64_t seed = values_of<std::uint64_t>(own, "seed", 1)[0];
  const bool given_float64 = values_of<std::int64_t>(own, "given_float64", 1)[0] != 0;

  State::Parts parts =
      state.new_parts(state.type_is_open() ? widest_type(saved.tensors) : state.dtype());
  std::vector<std::string> afresh;
  if (parts.trainer) {
    const Records accumulated = records_under(own, "accumulated/");
    afresh = parts.trainer->load(records_under(checkpoint.shared, "optimizer/"),
                                 checkpoint.why_no_own ? nullptr : &accumulated);
  }
  write_tensors(state.processor, *parts.network, saved.tensors);
  state.parts = std::move(parts);
  state.scaling = std::move(scaling);
  state.steps = steps;
  state.seed = seed;
  state.least_type = given_float64 ? DType::float64 : DType::float32;

  if (checkpoint.why_no_own)
    afresh.emplace_back("the ranks' own random numbers and inference counts");
  report_fresh_start(folder, state.group, checkpoint, afresh);
  return steps;
}

}  // namespace plait::learn
