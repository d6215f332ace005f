#include "learn/export/loss.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "learn/export/failure.hpp"
#include "learn/messages.hpp"

namespace plait::learn {
namespace {

class FunctionLoss final : public Loss {
 public:
  FunctionLoss(std::unique_ptr<Network> function, std::string origin, Processor& processor)
      : function_(std::move(function)), origin_(std::move(origin)), processor_(processor) {}

  Result evaluate(Arrays outputs, Arrays labels, Arrays extra, double scale) override {
    if (outputs.size() > 64) refuse("a loss in a file can take up to 64 outputs of a network");
    arguments_.clear();
    for (const Arrays part : {outputs, labels, extra}) arguments_.append_range(part);
    Pass pass{.training = scale != 0};
    for (std::size_t i = 0; i < outputs.size() && pass.training; ++i) {
      if (is_float(outputs[i].dtype)) pass.input_gradients |= std::uint64_t{1} << i;
    }

    const Arrays results = function_->forward(arguments_, pass);
    if (results.size() != 1 || results[0].count() != 1 || !is_float(results[0].dtype)) {
      fail(ErrorCode::invalid_argument, "the loss {} gives {}, but must give one real number",
           origin_, describe(results));
    }
    Result result;
    processor_.copy(results[0], Array::of(&result.value, 1));
    if (!pass.training) return result;

    const Array& slope = slope_.resize(processor_, results[0].dtype, results[0].shape);
    processor_.copy(Array::of(&scale, 1), slope);
    result.gradients = function_->backward({&slope, 1}, {}).first(outputs.size());
    if (std::ranges::none_of(result.gradients, [](const Array& one) { return one.data; })) {
      fail(ErrorCode::invalid_argument,
           "the loss {} has no gradient with respect to any output of the network", origin_);
    }
    return result;
  }

 private:
  std::unique_ptr<Network> function_;
  std::string origin_;
  Processor& processor_;
  std::vector<Array> arguments_;
  Buffer slope_;
};

}  // namespace

std::unique_ptr<Loss> loss_from(std::unique_ptr<Network> function, std::string origin,
                                Processor& processor) {
  return std::make_unique<FunctionLoss>(std::move(function), std::move(origin), processor);
}

}  // namespace plait::learn
