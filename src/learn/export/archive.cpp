#include "learn/export/archive.hpp"

#include <zip.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <tuple>

#include "core/fail.hpp"
#include "learn/runtime.hpp"

namespace plait::learn {
namespace {

constexpr std::string_view attachment_folder = "extra/";
/// torch.export.load decodes all in `extra/` as text, so the state lies elsewhere in its files.
constexpr const char* exported_state = "data/plait/plait.state";
constexpr std::uint64_t deflates_best_ratio = 1032;
/// Equal models give equal files.
constexpr std::time_t fixed_time = 1'000'000'000;

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Zip open_zip(std::string_view bytes, const Archive& archive) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Zip zip(source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  zip_error_fini(&error);
  if (!zip) {
    zip_source_free(source);
    archive.refuse_damaged("its table of contents is unreadable, as in a file that was cut short");
  }
  return zip;
}

std::string read_entry(zip_t* zip, const zip_stat_t& entry, const Archive& archive) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(zip, entry.index, 0), zip_fclose);
  if (!file) archive.refuse_damaged(fmt::format("{}: {}", entry.name, zip_strerror(zip)));
  std::string content(entry.size, '\0');
  const zip_int64_t count = zip_fread(file.get(), content.data(), content.size());
  // Reading past the end compares the checksum, which torch can be told to leave at zero.
  char beyond = 0;
  if (count != std::ssize(content) || (entry.crc != 0 && zip_fread(file.get(), &beyond, 1) != 0)) {
    archive.refuse_damaged(fmt::format("{} fails its checksum", entry.name));
  }
  return content;
}

Archive::Kind kind_of(const Archive& archive) {
  const auto has = [&](const std::string& prefix) {
    const auto next = archive.files.lower_bound(prefix);
    return next != archive.files.end() && next->first.starts_with(prefix);
  };
  if (has("archive_format") && has("models/")) return Archive::Kind::exported;
  if (has("data/aotinductor/")) return Archive::Kind::compiled;
  if (has("data.pkl")) {
    return has("constants.pkl") || has("code/") ? Archive::Kind::torchscript
                                                : Archive::Kind::pickled;
  }
  fail(ErrorCode::corrupt_data,
       "{} is a zip file, but none that torch.jit.save, torch.save or the torch.export.save of "
       "torch 2.9 and later writes",
       archive.origin);
}

}  // namespace

Archive Archive::read(std::string_view bytes, const std::string& origin) {
  if (!bytes.starts_with("PK\3\4")) {
    fail(ErrorCode::corrupt_data,
         "{} is {}; expected a file from torch.export.save, torch.jit.save, torch.save or Plait",
         origin, bytes.empty() ? "empty" : "no archive of PyTorch's");
  }
  Archive archive{origin, Kind::pickled, {}};
  const Zip zip = open_zip(bytes, archive);
  const zip_int64_t count = zip_get_num_entries(zip.get(), 0);
  for (zip_int64_t i = 0; i < count; ++i) {
    zip_stat_t entry;
    if (zip_stat_index(zip.get(), i, ZIP_FL_ENC_RAW, &entry) != 0 ||
        entry.comp_size > bytes.size() || entry.size / deflates_best_ratio > entry.comp_size) {
      archive.refuse_damaged("its table of contents makes no sense");
    }
    const std::string name = entry.name;
    if (name.ends_with('/')) continue;
    archive.files[name.substr(name.find('/') + 1)] = read_entry(zip.get(), entry, archive);
  }
  archive.kind = kind_of(archive);
  if (const auto order = archive.files.find("byteorder");
      order != archive.files.end() && order->second != "little") {
    fail(ErrorCode::unavailable, "{} was saved on a big-endian machine", origin);
  }
  return archive;
}

std::string Archive::write() const {
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> sink(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Zip zip(sink ? zip_open_from_source(sink.get(), ZIP_TRUNCATE, nullptr) : nullptr, zip_discard);
  const auto expect = [&](bool holds) {
    if (!holds) fail(ErrorCode::system, "could not make a new {} in memory", origin);
  };
  expect(zip != nullptr);
  zip_source_keep(sink.get());
  for (const auto& [path, content] : files) {
    zip_source_t* source = zip_source_buffer(zip.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(zip.get(), ("archive/" + path).c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_mtime(zip.get(), index, fixed_time, 0) == 0);
  }
  expect(zip_close(zip.get()) == 0);
  std::ignore = zip.release();

  zip_stat_t whole;
  expect(zip_source_stat(sink.get(), &whole) == 0 && zip_source_open(sink.get()) == 0);
  std::string bytes(whole.size, '\0');
  expect(zip_source_read(sink.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

const std::string& Archive::file(const std::string& path) const {
  const auto found = files.find(path);
  if (found == files.end()) refuse_damaged(fmt::format("it lacks {}", path));
  return found->second;
}

Attachments Archive::attachments() const {
  Attachments found;
  for (const auto& [path, content] : files) {
    if (path.starts_with(attachment_folder)) found[path.substr(attachment_folder.size())] = content;
    if (path == exported_state) found[state_attachment] = content;
  }
  return found;
}

void Archive::attach(const Attachments& later) {
  Attachments merged = merge_attachments(attachments(), later);
  std::erase_if(files, [](const auto& file) { return file.first.starts_with(attachment_folder); });
  files.erase(exported_state);
  for (auto& [name, content] : merged) {
    const bool is_state = name == state_attachment;
    files[is_state ? exported_state : std::string(attachment_folder) + name] = std::move(content);
  }
}

void Archive::refuse_damaged(std::string_view reason) const {
  fail(ErrorCode::corrupt_data, "{} is damaged: {}", origin, reason);
}

Attachments merge_attachments(Attachments earlier, const Attachments& later) {
  earlier.erase(description_attachment);
  earlier.erase(state_attachment);
  for (const auto& [name, content] : later) earlier[name] = content;
  return earlier;
}

}  // namespace plait::learn
