#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace plait::learn {

/// One line each: `PLAIT::INFO: ` to stdout, `PLAIT::WARN: ` and `PLAIT::ERROR: ` to stderr.
void print_info(std::string_view text) noexcept;
void print_warning(std::string_view text) noexcept;
void print_error(std::string_view text) noexcept;

/// The metrics of one model or agent, in the folder that PLAIT_LOGDIR names. Trouble with that
/// folder is warned of once, and never fails a call.
class MetricLog {
 public:
  /// Also copies the configuration there.
  MetricLog(const std::string& name, const std::string& configuration);
  ~MetricLog();

  /// `subject` is the model's name, or a part of an agent.
  void add(std::string_view subject, std::string_view metric, std::int64_t step,
           double value) noexcept;

 private:
  struct Files;
  std::unique_ptr<Files> files_;
};

}  // namespace plait::learn
