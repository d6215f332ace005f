#pragma once

// A network's file, as docs/formats/model.md describes it.

#include <filesystem>
#include <optional>
#include <string>

#include "learn/description.hpp"
#include "learn/runtime.hpp"

namespace plait::learn {

/// The bytes of the file. The description's checksum is filled in here.
std::string model_bytes(Processor& processor, const Network& network, Description description,
                        Attachments attachments = {});

struct ModelFile : SavedModel {
  std::string origin;
  std::optional<Description> description;
  std::shared_ptr<const void> bytes;

  /// Throws unless the file is whole and fits the network, which is built in if `dense` is given.
  /// Afterwards `tensors` has the network's names.
  static ModelFile read(const std::filesystem::path& path, Runtime& runtime, const Network& network,
                        const std::optional<DenseSpec>& dense);
};

}  // namespace plait::learn
