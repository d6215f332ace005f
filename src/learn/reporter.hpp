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

  [[nodiscard]] bool is_due(std::int64_t step) const {
    return frequency_ > 0 && step % frequency_ == 0;
  }

  /// Prints a line, and logs `train_loss` and `train_lr`.
  void report(std::string_view subject, std::int64_t step, double loss, double rate);

  void log(std::string_view subject, std::string_view metric, std::int64_t step, double value) {
    if (log_) log_->add(subject, metric, step, value);
  }

 private:
  std::int64_t frequency_;
  std::optional<MetricLog> log_;
};

}  // namespace plait::learn
