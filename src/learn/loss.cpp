#include "learn/loss.hpp"

#include "core/fail.hpp"
#include "learn/staging.hpp"

namespace plait::learn {
namespace {

class DistanceLoss final : public Loss {
 public:
  DistanceLoss(const LossSpec& spec, Runtime& runtime, Processor& processor)
      : distance_(spec.distance),
        is_mean_(spec.reduction == LossSpec::Reduction::mean),
        processor_(processor),
        label_(runtime, processor) {}

  Result evaluate(Arrays outputs, Arrays labels, Arrays extra, double scale) override {
    if (outputs.size() != 1 || labels.size() != 1 || !extra.empty()) {
      fail(
          ErrorCode::invalid_argument,
          "a built-in loss compares one output with one label, but there are {} outputs, {} labels "
          "and {} extra arguments; give a loss of your own in a file",
          outputs.size(), labels.size(), extra.size());
    }
    const Array& output = outputs[0];
    if (output.dtype != DType::float32 && output.dtype != DType::float64) {
      fail(ErrorCode::invalid_type, "the network gives {}, but the loss needs float32 or float64",
           info(output.dtype).name);
    }
    check_same_layout(labels[0].shape, "label", output.shape, "the network's output");
    const double share = is_mean_ ? 1 / static_cast<double>(output.count()) : 1;
    void* gradient =
        scale == 0 ? nullptr : gradient_.resize(processor_, output.dtype, output.shape).data;
    const double sum = processor_.distance(
        distance_, output, label_.convert(labels[0], output.dtype), scale * share, gradient);
    return {sum * share, {&*gradient_, scale == 0 ? 0U : 1U}};
  }

 private:
  Distance distance_;
  bool is_mean_;
  Processor& processor_;
  Stage label_;
  Buffer gradient_;
};

}  // namespace

std::unique_ptr<Loss> make_loss(const LossSpec& spec, Runtime& runtime, Processor& processor) {
  if (spec.file) return runtime.open_loss(*spec.file, processor.device());
  return std::make_unique<DistanceLoss>(spec, runtime, processor);
}

}  // namespace plait::learn
