#include "learn/torch/compiled.hpp"

#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <cstdlib>

#include "learn/export/signature.hpp"
#include "learn/messages.hpp"

namespace plait::learn {
namespace {

/// A package lists its inputs' types only in the source of its checks. Empty if it has left that
/// out.
std::vector<DType> find_input_types(const Archive& archive) {
  constexpr std::string_view mark = "_expected_dtype = aoti_torch_dtype_";
  std::vector<DType> types;
  for (const auto& [path, text] : archive.files) {
    if (!path.ends_with(".wrapper.cpp")) continue;
    for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + 1)) {
      const std::string_view name = std::string_view(text).substr(at + mark.size());
      types.push_back(DType::opaque);
      for (const DType known : {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                                DType::int64, DType::boolean}) {
        if (name.starts_with(info(known).name)) types.back() = known;
      }
    }
  }
  return types;
}

class CompiledFunction final : public Function {
 public:
  CompiledFunction(const Archive& archive, at::Device device)
      : origin_(archive.origin),
        types_(find_input_types(archive)),
        loader_(origin_, "model", /*run_single_threaded=*/false, /*num_runners=*/1,
                device.index()) {
    const std::string built_for = loader_.get_metadata()["AOTI_DEVICE_KEY"];
    if (at::Device(built_for).type() != device.type()) {
      refuse(origin_ + " was compiled for the device " + built_for + ", and not for " +
             device.str());
    }
  }

  [[nodiscard]] std::vector<Member> members() const override { return {}; }

  /// The package does not say what it does.
  [[nodiscard]] Effects effects(bool /*training*/) const override {
    return {.is_random = true, .needs_own_inputs = true};
  }

  void check(Arrays /*inputs*/, const Pass& pass) override {
    if (pass.training || pass.input_gradients != 0) refuse_use("give gradients");
  }

  [[nodiscard]] DType input_type(Arrays inputs, std::size_t i) const override {
    const bool converts = types_.size() == inputs.size() && may_convert(inputs[i].dtype, types_[i]);
    return converts ? types_[i] : inputs[i].dtype;
  }

  Outcome run(std::vector<at::Tensor> inputs, bool /*training*/) override {
    return {loader_.run(inputs)};
  }

  [[nodiscard]] std::string serialize(const Records& /*members*/,
                                      const Attachments& /*attachments*/) const override {
    refuse_use("be saved");
  }

 private:
  [[noreturn]] void refuse_use(const std::string& use) const {
    refuse(origin_ + " is an AOTInductor package, which serves for inference and cannot " + use +
           "; use the file of torch.export.save");
  }

  std::string origin_;
  std::vector<DType> types_;
  torch::inductor::AOTIModelPackageLoader loader_;
};

}  // namespace

std::unique_ptr<Function> open_compiled(const Archive& archive, at::Device device) {
  // Only with this does a package look at its inputs' shapes, and not read beyond their ends.
  setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", /*replace=*/0);
  return std::make_unique<CompiledFunction>(archive, device);
}

}  // namespace plait::learn
