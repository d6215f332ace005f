#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "learn/log/append_file.hpp"

namespace plait::learn {

/// A new file of scalars for TensorBoard; docs/formats/metrics.md has the layout.
class EventFile {
 public:
  explicit EventFile(const std::filesystem::path& folder);

  /// `tag` must be valid UTF-8. If this throws, the value may be lost, but the file stays readable.
  void add(std::string_view tag, std::int64_t step, double value);

 private:
  void flush();

  AppendFile file_;
  /// A record that a full disk has cut is finished first: readers cannot skip a broken one.
  std::string unwritten_;
};

}  // namespace plait::learn
