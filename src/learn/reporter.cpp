#include "learn/reporter.hpp"

#include <fmt/core.h>

namespace plait::learn {

Reporter::Reporter(const GeneralSpec& spec, int rank, const std::string& name,
                   const std::string& configuration)
    : frequency_(rank == 0 ? spec.report_frequency : 0) {
  if (rank == 0 && spec.log_metrics) log_.emplace(name, configuration);
}

void Reporter::report(std::string_view subject, std::int64_t step, double loss, double rate) {
  print_info(fmt::format("model: {}, step_train: {}, loss: {:g}, lr: {:g}", subject, step, loss, rate));
  log(subject, "train_loss", step, loss);
  log(subject, "train_lr", step, rate);
}

}  // namespace plait::learn
