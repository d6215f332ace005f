#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "learn/log.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// What the section `general` asks to be printed and logged. Only rank 0 says anything.
class Reporter {
 public:
  Reporter(const GeneralSpec& spec, int rank, const std::string& name,
           const std::string& configuration);

  /// What happens only every `lag` steps is due at its first step in each period.
  [[nodiscard]] bool is_due(std::int64_t step, std::int64_t lag = 1) const {
    return frequency_ > 0 && step >= frequency_ && step % frequency_ < lag;
  }

  /// Prints a line with the losses by their names, and logs them and the rate with `train_` in
  /// front.
  void report(std::string_view subject, std::int64_t step,
              std::initializer_list<std::pair<std::string_view, double>> losses, double rate);

  void log(std::string_view subject, std::string_view metric, std::int64_t step, double value) {
    if (log_) log_->add(subject, metric, step, value);
  }

 private:
  std::int64_t frequency_;
  std::optional<MetricLog> log_;
};

}  // namespace plait::learn
