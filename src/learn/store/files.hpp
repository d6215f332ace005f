#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "learn/store/records.hpp"

namespace plait::learn {

/// Makes missing folders, and puts what `write` gives its sink at `path`. Whenever this fails or
/// the machine stops, the path holds the earlier file or the new one, whole. Any number of
/// processes may write one path at once.
void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& write);

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};
FileBytes map_file(const std::filesystem::path& path);

}  // namespace plait::learn
