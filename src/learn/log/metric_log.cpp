#include <fmt/core.h>

#include <exception>
#include <filesystem>
#include <mutex>
#include <optional>
#include <utility>

#include "core/settings.hpp"
#include "learn/log.hpp"
#include "learn/log/append_file.hpp"
#include "learn/log/escape.hpp"
#include "learn/log/events.hpp"
#include "learn/log/identifier.hpp"
#include "learn/store/files.hpp"

namespace plait::learn {

struct MetricLog::Files {
  std::string name;
  std::optional<AppendFile> lines;
  std::optional<EventFile> events;
  std::mutex mutex;
  bool has_warned = false;

  /// Trouble with one file does not keep the others from being written.
  template <class Write>
  void attempt(Write write) noexcept {
    try {
      write();
    } catch (const std::exception& error) {
      if (!std::exchange(has_warned, true)) warn(error.what());
    }
  }

  void warn(const char* reason) const noexcept {
    try {
      print_warning(
          fmt::format("the log of '{}' will be incomplete: {}. Check PLAIT_LOGDIR and the "
                      "free space there. This is not reported again.",
                      name, reason));
    } catch (const std::exception&) {
      print_warning(reason);
    }
  }
};

MetricLog::MetricLog(const std::string& name, const std::string& configuration) {
  const std::optional<std::filesystem::path> folder = environment_text("PLAIT_LOGDIR");
  if (!folder) {
    print_warning(
        fmt::format("'{}' has enable_wandb_hook, but PLAIT_LOGDIR is not set, so its metrics "
                    "are not logged. Set it to a folder for the log.",
                    name));
    return;
  }
  files_ = std::make_unique<Files>();
  files_->name = name;
  const std::string file_name = file_name_for(name);
  files_->attempt([&] { files_->lines.emplace(*folder / "plait.log"); });
  files_->attempt([&] { files_->events.emplace(*folder / "tensorboard" / file_name); });
  files_->attempt([&] {
    const std::string copy = with_identifier(configuration, printable(name));
    replace_file(*folder / fmt::format("config_{}.yaml", file_name),
                 [&](const Sink& sink) { sink(copy); });
  });
}

MetricLog::~MetricLog() = default;

void MetricLog::add(std::string_view subject, std::string_view metric, std::int64_t step,
                    double value) noexcept {
  if (!files_) return;
  const std::scoped_lock lock(files_->mutex);
  files_->attempt([&] {
    if (!files_->lines) return;
    const std::string line =
        fmt::format("PLAIT::WANDB: model: {}, step: {}, {}: {}\n", percent_encoded(subject, ",:"),
                    step, percent_encoded(metric, ",:"), value);
    std::string_view rest = line;
    files_->lines->append(rest);
  });
  files_->attempt([&] {
    if (!files_->events) return;
    // The folder names the model, so that TensorBoard draws all models' losses in one chart.
    const std::string group = subject == files_->name ? "" : printable(subject) + '/';
    files_->events->add(group + printable(metric), step, value);
  });
}

}  // namespace plait::learn
