#include "learn/store/checkpoint.hpp"

#include <fmt/ranges.h>

#include <set>

#include "core/fail.hpp"
#include "learn/log.hpp"
#include "learn/random.hpp"
#include "learn/store/files.hpp"

namespace plait::learn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view own_prefix = "plait-rank-";
constexpr std::string_view own_suffix = ".state";

/// The stamp ties a rank's file to one shared state, so a new file never replaces the one that the
/// previous checkpoint needs.
std::string own_name(std::int64_t rank, std::uint64_t stamp) {
  return fmt::format("{}{}-{:016x}{}", own_prefix, rank, stamp, own_suffix);
}

struct OwnFile {
  fs::path path;
  long rank;
  std::uint64_t stamp;
};

std::vector<OwnFile> own_files(const fs::path& folder) {
  std::vector<OwnFile> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(own_prefix)) continue;
    char* end = nullptr;
    const long rank = std::strtol(name.c_str() + own_prefix.size(), &end, 10);
    const std::uint64_t stamp = *end == '-' ? std::strtoull(end + 1, nullptr, 16) : 0;
    if (name == own_name(rank, stamp)) files.push_back({entry.path(), rank, stamp});
  }
  return files;
}

Records read_own(const fs::path& file) {
  const FileBytes own = map_file(file);
  return read_records(own.bytes, own.owner, file.string());
}

}  // namespace

fs::path model_file_in(const fs::path& folder, const std::string& network) {
  if (folder.empty())
    fail(ErrorCode::invalid_argument, "the name of the checkpoint's folder is empty");
  return folder / network / "model.pt";
}

void write_checkpoint(const fs::path& model_file, const Group& group, const Checkpoint& checkpoint,
                      std::uint64_t weights,
                      const std::function<std::string(Attachments)>& model_bytes) {
  const fs::path folder = model_file.parent_path();
  const auto ranks = static_cast<std::uint64_t>(group.size());
  const std::uint64_t stamp = mix(mix(checksum(checkpoint.shared), weights), ranks);

  Records state{{"stamp", record_of<std::uint64_t>({stamp, ranks})}};
  add_under(state, "shared/", checkpoint.shared);
  add_under(state, "fallback/", checkpoint.fallback);
  Attachments attachments;
  write_records(state, [&](std::string_view part) { attachments[state_attachment] += part; });
  const std::string bytes = model_bytes(std::move(attachments));

  const fs::path own = folder / own_name(group.rank(), stamp);
  std::error_code ignored;
  const bool is_new = !fs::exists(own, ignored);
  replace_file(own, [&](const Sink& sink) { write_records(checkpoint.own, sink); });
  try {
    replace_file(model_file, [&](const Sink& sink) { sink(bytes); });
  } catch (const Error&) {
    if (is_new) fs::remove(own, ignored);
    throw;
  }
  for (const OwnFile& file : own_files(folder)) {
    // Another rank's file stays until that rank has replaced it: it may be killed before it can.
    const bool is_ours = file.rank == group.rank() || file.rank >= group.size();
    if (is_ours && file.stamp != stamp) fs::remove(file.path, ignored);
  }
}

LoadedCheckpoint read_checkpoint(const fs::path& model_file, const Group& group,
                                 Attachments& attachments, bool with_own) {
  const auto bytes = std::make_shared<std::string>(std::move(attachments[state_attachment]));
  if (bytes->empty()) {
    fail(ErrorCode::invalid_argument,
         "{} holds only weights, and no state to go on training from; load it with load_model",
         model_file.string());
  }
  const Records state = read_records(*bytes, bytes, model_file.string());
  const auto identity = values_of<std::uint64_t>(state, "stamp", 2);
  const std::uint64_t stamp = identity[0];
  LoadedCheckpoint loaded{{records_under(state, "shared/"), {}, records_under(state, "fallback/")},
                          {}};
  if (!with_own) return loaded;

  const fs::path folder = model_file.parent_path();
  std::set<long> present;
  for (const OwnFile& file : own_files(folder)) {
    if (file.stamp == stamp && file.rank >= 0 && file.rank < group.size())
      present.insert(file.rank);
  }
  if (identity[1] != static_cast<std::uint64_t>(group.size())) {
    loaded.why_no_own = fmt::format("it was saved by a run on {} ranks, and this one has {}",
                                    identity[1], group.size());
  } else if (std::ssize(present) < group.size()) {
    loaded.why_no_own =
        fmt::format("it has the own state of only {} of {} ranks", present.size(), group.size());
  }
  if (present.contains(group.rank())) loaded.own = read_own(folder / own_name(group.rank(), stamp));
  return loaded;
}

Records read_any_own(const fs::path& model_file, const Group& group) {
  for (const OwnFile& file : own_files(model_file.parent_path())) {
    if (file.rank == group.rank()) return read_own(file.path);
  }
  return {};
}

void report_fresh_start(const fs::path& folder, const Group& group, const LoadedCheckpoint& loaded,
                        const std::vector<std::string>& afresh) {
  if (group.rank() != 0 || afresh.empty()) return;
  print_warning(fmt::format(
      "loaded the checkpoint {}, but {}. Started afresh: {}.", folder.string(),
      loaded.why_no_own.value_or("it was saved with other settings"), fmt::join(afresh, "; ")));
}

}  // namespace plait::learn
