#include "learn/reporter.hpp"

#include <fmt/core.h>

namespace plait::learn {

Reporter::Reporter(const GeneralSpec& spec, int rank, const std::string& name,
                   const std::string& configuration)
    : frequency_(rank == 0 ? spec.report_frequency : 0) {
  if (rank == 0 && spec.log_metrics) log_.emplace(name, configuration);
}

void Reporter::report(std::string_view subject, std::int64_t step,
                      std::initializer_list<std::pair<std::string_view, double>> losses,
                      double rate) {
  std::string line = fmt::format("model: {}, step_train: {}", subject, step);
  for (const auto& [name, loss] : losses) {
    line += fmt::format(", {}: {:g}", name, loss);
    log(subject, fmt::format("train_{}", name), step, loss);
  }
  print_info(fmt::format("{}, lr: {:g}", line, rate));
  log(subject, "train_lr", step, rate);
}

}  // namespace plait::learn
