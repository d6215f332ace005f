#include "learn/log/append_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/fail.hpp"

namespace plait::learn {

AppendFile::AppendFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  std::filesystem::create_directories(path_.parent_path(), error);
  if (error) {
    fail(ErrorCode::system, "could not make the folder {}: {}", path_.parent_path().string(),
         error.message());
  }
  // Without O_NONBLOCK, a pipe of this name would stop the program.
  file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file_ < 0) fail_system("write " + path_.string());
}

AppendFile::~AppendFile() { close(file_); }

void AppendFile::append(std::string_view& bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_system("write " + path_.string());
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace plait::learn
