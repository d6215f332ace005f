#include "learn/store/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include "core/fail.hpp"
#include "shm/descriptor.hpp"

namespace plait::learn {
namespace {

namespace fs = std::filesystem;
using shm::Descriptor;

constexpr std::string_view unfinished_start = ".plait-";
constexpr std::string_view unfinished_suffix = ".unfinished";

Descriptor open_file(const fs::path& path, int flags) {
  return Descriptor::from([&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666); });
}

/// A lock may reach only one machine, so each machine clears away its own leftovers.
std::string unfinished_prefix() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}{:016x}-", unfinished_start, checksum(host.data()));
}

/// A writer locks its file before the first byte, so bytes with no lock are a dead writer's. So is
/// a file that has rested for a day, since a job may never run on its machine again.
void remove_leftovers(const fs::path& folder) {
  const std::string prefix = unfinished_prefix();
  const auto a_day_ago = fs::file_time_type::clock::now() - std::chrono::days(1);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(unfinished_start) || !name.ends_with(unfinished_suffix)) continue;
    const bool is_old = entry.last_write_time(ignored) < a_day_ago;
    if (!is_old && (!name.starts_with(prefix) || entry.file_size(ignored) == 0)) continue;
    const Descriptor file = open_file(entry.path(), O_WRONLY);
    if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) fs::remove(entry.path(), ignored);
  }
}

void write_all(int file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_system("write " + path.string());
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace

void replace_file(const fs::path& path, const std::function<void(const Sink&)>& write) {
  if (path.empty()) fail(ErrorCode::invalid_argument, "the name of the file to save is empty");
  // Through a link, the file that it names is replaced.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  struct stat earlier{};
  const bool exists = stat(target.c_str(), &earlier) == 0;
  if ((exists && !S_ISREG(earlier.st_mode)) || !path.has_filename()) {
    fail(ErrorCode::invalid_argument, "cannot save to {}: it is no ordinary file", path.string());
  }
  const fs::path folder = target.parent_path();
  if (!error) fs::create_directories(folder, error);
  if (error) fail(ErrorCode::system, "cannot save to {}: {}", path.string(), error.message());
  remove_leftovers(folder);

  const fs::path unfinished =
      folder / fmt::format("{}{:016x}{}", unfinished_prefix(), shm::random_id(), unfinished_suffix);
  const Descriptor file = open_file(unfinished, O_WRONLY | O_CREAT | O_EXCL);
  if (!file) fail_system("write " + path.string());
  try {
    flock(file.get(), LOCK_EX);
    if (exists) fchmod(file.get(), earlier.st_mode);
    write([&](std::string_view bytes) { write_all(file.get(), bytes, path); });
    if (fsync(file.get()) != 0 || rename(unfinished.c_str(), target.c_str()) != 0) {
      fail_system("write " + path.string());
    }
  } catch (...) {
    unlink(unfinished.c_str());
    throw;
  }
  if (const Descriptor entries = open_file(folder, O_RDONLY)) fsync(entries.get());
}

FileBytes map_file(const fs::path& path) {
  const Descriptor file = open_file(path, O_RDONLY);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    fail(ErrorCode::invalid_argument, "cannot read {}: {}", path.string(),
         std::generic_category().message(errno));
  }
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::invalid_argument, "cannot read {}: it is {}", path.string(),
         S_ISDIR(status.st_mode) ? "a folder, and a file is needed" : "no ordinary file");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) fail(ErrorCode::corrupt_data, "{} is damaged: it is empty", path.string());
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
  if (data == MAP_FAILED) fail_system("read " + path.string());
  return {{static_cast<const char*>(data), size},
          std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

}  // namespace plait::learn
