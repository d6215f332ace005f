#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/region.hpp"
#include "shm/per_process.hpp"

namespace plait::shm {
namespace {

struct Created {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<Segment>> by_id;
};

std::size_t machine_memory() {
  struct sysinfo machine{};
  sysinfo(&machine);
  return (machine.totalram + machine.totalswap) * machine.mem_unit;
}

}  // namespace

std::shared_ptr<Segment> Segment::create(std::size_t bytes) {
  // The kernel would accept any size, and kill a process once the pages run out.
  if (bytes > machine_memory()) {
    fail(ErrorCode::system, "could not get {} bytes of shared memory: this machine has {}", bytes,
         machine_memory());
  }
  auto file = Descriptor::from([] { return memfd_create("plait", MFD_CLOEXEC); });
  if (!file || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) {
    fail_system("create shared memory");
  }
  auto segment = std::make_shared<Segment>(random_id(), std::move(file));
  auto& created = per_process<Created>();
  const std::scoped_lock lock(created.mutex);
  created.by_id.emplace(segment->id(), segment);
  return segment;
}

std::shared_ptr<Segment> Segment::find(std::uint64_t id) {
  auto& created = per_process<Created>();
  const std::scoped_lock lock(created.mutex);
  const auto entry = created.by_id.find(id);
  return entry == created.by_id.end() ? nullptr : entry->second.lock();
}

Segment::Segment(std::uint64_t id, Descriptor file) : id_(id), file_(std::move(file)) {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) fail_system("find the size of shared memory");
  bytes_ = static_cast<std::size_t>(status.st_size);
  void* address = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED) fail_system("map shared memory");
  data_ = static_cast<std::byte*>(address);
}

Segment::~Segment() {
  munmap(data_, bytes_);
  auto& created = per_process<Created>();
  const std::scoped_lock lock(created.mutex);
  if (const auto entry = created.by_id.find(id_);
      entry != created.by_id.end() && entry->second.expired()) {
    created.by_id.erase(entry);
  }
}

void Segment::reserve(std::size_t offset, std::size_t bytes) const {
  // In steps, because a signal undoes all that one call has done.
  constexpr std::size_t step = 2 * mib;
  for (std::size_t done = 0; done < bytes; done += step) {
    const auto length = static_cast<off_t>(std::min(step, bytes - done));
    while (fallocate(file_.get(), 0, static_cast<off_t>(offset + done), length) != 0) {
      if (errno != EINTR) fail_system(fmt::format("get {} bytes of shared memory", bytes));
    }
  }
}

void Segment::discard() const noexcept {
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes_));
}

}  // namespace plait::shm
