#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "learn/config/words.hpp"
#include "learn/messages.hpp"
#include "learn/rl/agent_state.hpp"
#include "learn/store/checkpoint.hpp"
#include "learn/store/files.hpp"
#include "learn/store/model_file.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

namespace fs = std::filesystem;

std::string prefix_of(const Member& member) { return "network/" + member.name() + "/"; }

const char* reward_name(const AgentSpec& spec) {
  return spec.algorithm == AgentSpec::Algorithm::ppo ? "returns" : "rewards";
}

std::vector<std::int64_t> kind_of(const AgentSpec& spec) {
  return {std::to_underlying(spec.algorithm), spec.critics};
}

void save_spaces(const Spaces& spaces, Records& own) {
  own["environments"] = record_of<std::int64_t>({spaces.environments});
  own["state_shape"] = record_of(std::vector(spaces.state.begin(), spaces.state.end()));
  own["action_shape"] = record_of(std::vector(spaces.action.begin(), spaces.action.end()));
}

Spaces saved_spaces(const Records& own) {
  return {Shape(values_of<std::int64_t>(own, "state_shape")),
          Shape(values_of<std::int64_t>(own, "action_shape")),
          values_of<std::int64_t>(own, "environments", 1)[0]};
}

std::uint64_t seed_in(const Records& own) { return values_of<std::uint64_t>(own, "seed", 1)[0]; }

ModelFile read_member(const fs::path& file, const Member& member, Runtime& runtime) {
  return ModelFile::read(file, runtime, member.network(), member.dense());
}

/// Adds the statistics in a normaliser's file of TorchFort's, if there is one, in our own form.
void add_foreign_moments(const fs::path& file, const std::string& name, Runtime& runtime,
                         Records& shared) {
  if (!fs::exists(file)) return;
  const FileBytes mapped = map_file(file);
  const Records saved = runtime.read_model(mapped.bytes, file.string()).tensors;
  const std::int64_t count = values_of<std::int64_t>(saved, "count", 1)[0];
  if (count <= 0) return;
  const auto widened = [&](const char* key) {
    const auto values = values_of<float>(saved, key);
    return record_of(std::vector<double>(values.begin(), values.end()));
  };
  add_under(shared, name + "/pooled_",
            {{"count", record_of<double>({static_cast<double>(count)})},
             {"mean", widened("mean")},
             {"squares", widened("M2")}});
}

}  // namespace

std::pair<Member*, std::string> Agent::State::locate(const std::string& full_name) const {
  std::vector<std::string> names;
  for (const auto& member : members) {
    const std::string& prefix = names.emplace_back(member->name() + "/");
    if (full_name.starts_with(prefix)) return {member.get(), full_name.substr(prefix.size())};
  }
  fail(ErrorCode::invalid_argument, "{} does not start with the name of a network; {}",
       quote(full_name), suggest(full_name.substr(0, full_name.find('/')), names));
}

fs::path Agent::State::main_file(const fs::path& folder) const {
  return model_file_in(folder, members[0]->name());
}

std::vector<std::pair<std::string, Array>> Agent::weights() const {
  std::vector<std::pair<std::string, Array>> all;
  for (const auto& member : state_->members) {
    for (const auto& [name, array] : list_tensors(member->network())) {
      all.emplace_back(member->name() + "/" + name, array);
    }
  }
  return all;
}

void Agent::read_weights(const std::string& name, const TensorView& values,
                         const Call& call) const {
  const CallScope scope(call);
  const auto [member, rest] = state_->locate(name);
  give_tensor(state_->runtime, member->processor(), member->network(), rest, values);
}

void Agent::write_weights(std::span<const std::pair<std::string, TensorView>> named,
                          const Call& call) {
  const CallScope scope(call);
  std::map<Member*, Records> changes;
  for (const auto& [name, values] : named) {
    const auto [member, rest] = state_->locate(name);
    changes[member][rest] =
        take_tensor(state_->runtime, member->processor(), member->network(), rest, values);
  }
  for (const auto& [member, tensors] : changes) member->write(tensors);
}

void Agent::save_checkpoint(const fs::path& folder) const {
  const CallScope scope;
  const State& self = *state_;
  Checkpoint checkpoint;
  auto& [shared, own, fallback] = checkpoint;
  shared = {{"step_train", record_of<std::int64_t>({self.steps})},
            {"kind", record_of(kind_of(self.spec))}};
  own = fallback = {{"seed", record_of<std::uint64_t>({self.seed})},
                    {"explorations", record_of<std::int64_t>({self.explorations})},
                    {"failed_steps", record_of<std::int64_t>({self.failed_steps})}};
  add_under(own, "", self.algorithm->save());
  save_spaces(self.spaces, own);
  self.states.save("states", shared, own, fallback);
  self.rewards.save(reward_name(self.spec), shared, own, fallback);
  const Member& main = *self.members[0];
  for (const auto& member : self.members) {
    member->save(shared, own);
    if (member.get() == &main) continue;
    add_under(shared, prefix_of(*member), read_tensors(member->processor(), member->network()));
  }

  // With this, the policy's file works alone as a model.
  Description description{.dense = main.dense(), .scaling = {}};
  if (const auto scale = self.states.scale()) description.scaling.inputs = {scale};
  write_checkpoint(
      self.main_file(folder), self.group, checkpoint,
      checksum(read_tensors(main.processor(), main.network())), [&](Attachments attachments) {
        return model_bytes(main.processor(), main.network(), description, std::move(attachments));
      });
}

void Agent::load_checkpoint(const fs::path& folder) {
  const CallScope scope;
  State& self = *state_;
  const fs::path file = self.main_file(folder);
  ModelFile main = read_member(file, *self.members[0], self.runtime);
  const LoadedCheckpoint saved = read_checkpoint(file, self.group, main.attachments);
  if (!std::ranges::equal(values_of<std::int64_t>(saved.shared, "kind"), kind_of(self.spec))) {
    fail(ErrorCode::invalid_argument,
         "{} was saved with another algorithm or number of critics; load_model takes the weights "
         "alone, if there are some for every network",
         folder.string());
  }

  Commits commits;
  std::vector<std::string> afresh;
  for (const auto& member : self.members) {
    const bool is_main = member == self.members[0];
    member->load_weights(is_main ? main.tensors : records_under(saved.shared, prefix_of(*member)),
                         main.origin, commits);
    member->load(saved.shared, saved.why_no_own ? nullptr : &saved.own, commits, afresh);
  }

  const Records& own = saved.own.empty() ? saved.fallback : saved.own;
  Records buffer = saved.own;
  if (saved.why_no_own && is_on_policy()) {
    buffer.clear();
    afresh.emplace_back("the rollouts");
  } else if (saved.why_no_own) {
    // A rank that was killed before it had saved still has its earlier steps, if the run is the
    // same.
    if (buffer.empty()) buffer = read_any_own(file, self.group);
    if (!buffer.empty() && saved.own.empty() && seed_in(buffer) != seed_in(own)) buffer.clear();
    afresh.emplace_back(
        "the replay buffer of each rank that has no file from this or an earlier save");
  }
  Spaces spaces = buffer.empty() ? Spaces() : saved_spaces(buffer);
  const std::int64_t wanted = self.spec.buffer.environments;
  if (wanted > 0 && spaces.environments > 0 && spaces.environments != wanted) {
    afresh.push_back(fmt::format("the buffer, which had {} environments",
                                 std::exchange(spaces, {}).environments));
  }
  Normalizer states = self.states.loaded("states", saved.shared, own);
  Normalizer rewards = self.rewards.loaded(reward_name(self.spec), saved.shared, own);
  const std::int64_t steps = values_of<std::int64_t>(saved.shared, "step_train", 1)[0];
  const std::int64_t explorations = values_of<std::int64_t>(own, "explorations", 1)[0];
  const std::int64_t failed_steps =
      own.contains("failed_steps") ? values_of<std::int64_t>(own, "failed_steps", 1)[0] : 0;
  const std::uint64_t seed = seed_in(own);
  if (std::string lost = self.algorithm->load(buffer, spaces, commits); !lost.empty()) {
    afresh.push_back(std::move(lost));
  }

  for (const auto& commit : commits) commit();
  self.spaces = spaces;
  self.states = std::move(states);
  self.rewards = std::move(rewards);
  self.steps = steps;
  self.explorations = explorations;
  self.failed_steps = failed_steps;
  self.seed = seed;
  report_fresh_start(folder, self.group, saved, afresh);
}

void Agent::load_model(const fs::path& folder) {
  const CallScope scope;
  State& self = *state_;
  const fs::path file = self.main_file(folder);
  ModelFile main = read_member(file, *self.members[0], self.runtime);
  const bool is_ours = !main.attachments[state_attachment].empty();
  LoadedCheckpoint saved;
  if (is_ours) {
    saved = read_checkpoint(file, self.group, main.attachments, false);
  } else {
    add_foreign_moments(folder / "state_normalizer.pt", "states", self.runtime, saved.shared);
    if (self.spec.normalize_rewards) {
      add_foreign_moments(
          folder / (is_on_policy() ? "return_normalizer.pt" : "reward_normalizer.pt"),
          reward_name(self.spec), self.runtime, saved.shared);
    }
  }

  Commits commits;
  std::vector<ModelFile> files;  // TorchFort gives each network a folder.
  self.members[0]->load_weights(main.tensors, main.origin, commits);
  for (const auto& member : self.members) {
    if (!member->name().starts_with("critic") || member->name().contains("target")) continue;
    if (!is_ours)
      files.push_back(read_member(model_file_in(folder, member->name()), *member, self.runtime));
    member->load_weights(
        is_ours ? records_under(saved.shared, prefix_of(*member)) : files.back().tensors,
        folder.string(), commits);
  }
  if (!saved.shared.empty()) {
    Normalizer states = self.states.loaded("states", saved.shared, saved.fallback);
    if (self.spaces.environments > 0) State::check_width(states, self.spaces.state);
    self.rewards = self.rewards.loaded(reward_name(self.spec), saved.shared, saved.fallback);
    self.states = std::move(states);
  }
  for (const auto& commit : commits) commit();
  self.algorithm->restart_targets();
}

}  // namespace plait::learn
