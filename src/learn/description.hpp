#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "learn/network.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// What a model's file says beyond its tensors: the attachment `plait.json`, which
/// docs/formats/model.md describes.
struct Description {
  std::uint64_t checksum = 0;  ///< Of the tensors.
  std::optional<DenseSpec> dense;
  ScalingSpec scaling;
};

std::string write_description(const Description& description);

/// Empty for a file that Plait did not write.
std::optional<Description> read_description(const Attachments& attachments,
                                            const std::string& origin);

}  // namespace plait::learn
