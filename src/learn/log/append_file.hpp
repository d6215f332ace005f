#pragma once

#include <filesystem>
#include <string_view>

namespace plait::learn {

/// A file that only grows. It has no buffer, so a killed program loses nothing.
class AppendFile {
 public:
  /// Makes the file and its folders if they are missing.
  explicit AppendFile(std::filesystem::path path);
  AppendFile(const AppendFile&) = delete;
  AppendFile& operator=(const AppendFile&) = delete;
  ~AppendFile();

  /// Writes in one piece while the disk has room, so processes can share the file. If this throws,
  /// `bytes` is what remains unwritten.
  void append(std::string_view& bytes) const;

 private:
  std::filesystem::path path_;
  int file_ = -1;  ///< No shm::Descriptor: a forked child may go on writing.
};

}  // namespace plait::learn
