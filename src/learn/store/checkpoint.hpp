#pragma once

// A checkpoint's folder, as docs/formats/checkpoint.md describes it.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "learn/group.hpp"
#include "learn/runtime.hpp"

namespace plait::learn {

struct Checkpoint {
  Records shared;    ///< Equal on all ranks.
  Records own;       ///< This rank's.
  Records fallback;  ///< Stands in for `own` when that is missing. Any rank's will do.
};

/// Throws for an empty name, which would mean the working directory.
std::filesystem::path model_file_in(const std::filesystem::path& folder,
                                    const std::string& network = "");

/// `model_bytes` gives the contents of `model_file` with a state attached. That file is replaced
/// last, so it decides which checkpoint the folder holds. `weights` is its tensors' checksum.
void write_checkpoint(const std::filesystem::path& model_file, const Group& group,
                      const Checkpoint& checkpoint, std::uint64_t weights,
                      const std::function<std::string(Attachments)>& model_bytes);

struct LoadedCheckpoint : Checkpoint {
  /// Why not every rank has its `own`, though this one may. All ranks come to the same verdict.
  std::optional<std::string> why_no_own;
};

/// Takes the state out of the attachments of `model_file`.
LoadedCheckpoint read_checkpoint(const std::filesystem::path& model_file, const Group& group,
                                 Attachments& attachments, bool with_own = true);

/// This rank's own state from whichever save left one in the folder; empty if none did.
Records read_any_own(const std::filesystem::path& model_file, const Group& group);

/// Tells the user, once for all ranks, what could not be restored.
void report_fresh_start(const std::filesystem::path& folder, const Group& group,
                        const LoadedCheckpoint& loaded, const std::vector<std::string>& afresh);

}  // namespace plait::learn
