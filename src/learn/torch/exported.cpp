#include "learn/torch/exported.hpp"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <map>

#include "learn/messages.hpp"
#include "learn/torch/interpreter.hpp"
#include "learn/torch/tensors.hpp"

namespace plait::learn {
namespace {

class ExportedFunction final : public Function {
 public:
  ExportedFunction(Archive archive, at::Device device)
      : archive_(std::move(archive)),
        program_(Program::read(archive_)),
        modes_{Interpreter(program_, false, device, archive_.origin),
               Interpreter(program_, true, device, archive_.origin)},
        frame_(program_.slots) {
    // Members that share a file share memory, which is how ties show.
    std::map<std::string, at::Tensor> files;
    for (const Program::Member& member : program_.members) {
      const StoredTensor& stored = member.tensor;
      const bool is_empty = stored.view(archive_).count() == 0;
      at::Tensor& bytes = files[stored.file];
      if (!bytes.defined()) {
        const std::string& content = archive_.file(stored.file);
        const Array array{
            const_cast<char*>(content.data()), DType::uint8, {}, {std::ssize(content)}};
        bytes = tensor_of(array).to(device, at::kByte, /*non_blocking=*/false, /*copy=*/true);
      }
      frame_[member.slot] =
          at::empty({0}, at::TensorOptions(device).dtype(torch_type(stored.dtype)))
              .set_(bytes.storage(), is_empty ? 0 : stored.offset,
                    {stored.shape.data(), stored.shape.size()},
                    {stored.strides.data(), stored.strides.size()});
      if (modes_[0].writes_to(member.slot)) written_in_inference_.push_back(member.slot);
    }
  }

  [[nodiscard]] std::vector<Member> members() const override {
    using Kind = Program::Member::Kind;
    std::vector<Member> members;
    for (const auto& [name, kind, slot, stored] : program_.members) {
      if (kind == Kind::constant) continue;
      const bool is_updated =
          std::ranges::contains(program_.updates, slot, &std::pair<int, int>::first);
      members.push_back({name, frame_[slot].toTensor(),
                         kind == Kind::parameter && stored.is_trained,
                         is_updated || modes_[1].writes_to(slot), kind == Kind::transient_buffer});
    }
    return members;
  }

  [[nodiscard]] Effects effects(bool training) const override {
    const Interpreter& mode = modes_[training];
    return {mode.is_random(),
            std::ranges::any_of(program_.inputs, [&](int slot) { return mode.writes_to(slot); })};
  }

  [[nodiscard]] std::optional<Flow> flow(bool training) const override {
    return modes_[training].flow(program_);
  }

  void check(Arrays inputs, const Pass& pass) override {
    const std::string& reason =
        pass.training ? program_.not_for_training : program_.not_for_inference;
    if (!reason.empty()) {
      refuse(archive_.origin + " cannot be used for " + (pass.training ? "training" : "inference") +
             ": " + reason);
    }
    const auto is_like = [](const Array& a, const Array& b) {
      return a.dtype == b.dtype && a.shape == b.shape;
    };
    // Training and inference may take turns, each with its own size of batch.
    std::vector<Array>& accepted = accepted_[pass.training];
    if (!accepted.empty() && std::ranges::equal(inputs, accepted, is_like)) return;
    program_.signature.check(inputs, archive_.origin);
    accepted.assign_range(inputs);
  }

  [[nodiscard]] DType input_type(Arrays /*inputs*/, std::size_t i) const override {
    return program_.signature.inputs[i].dtype;
  }

  Outcome run(std::vector<at::Tensor> inputs, bool training) override {
    Interpreter::Frame frame = frame_;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      frame[program_.inputs[i]] = std::move(inputs[i]);
    if (!training) {
      // The graph has lost the `if self.training` around its writes.
      for (const int slot : written_in_inference_) frame[slot] = frame[slot].toTensor().clone();
      return {modes_[0].run(frame)};
    }
    Outcome outcome{modes_[1].run(frame)};
    for (const auto& [buffer, value] : program_.updates) {
      outcome.updates.emplace_back(frame_[buffer].toTensor(), frame[value].toTensor());
    }
    return outcome;
  }

  [[nodiscard]] std::string serialize(const Records& members,
                                      const Attachments& attachments) const override {
    Archive copy = archive_;
    for (const auto& [name, stored] : program_.state()) stored.write(members.at(name).array, copy);
    copy.attach(attachments);
    return copy.write();
  }

 private:
  Archive archive_;
  Program program_;
  std::array<Interpreter, 2> modes_;
  Interpreter::Frame frame_;  ///< With only the members in it.
  std::vector<int> written_in_inference_;
  std::array<std::vector<Array>, 2> accepted_;
};

}  // namespace

std::unique_ptr<Function> open_exported(Archive archive, at::Device device) {
  return std::make_unique<ExportedFunction>(std::move(archive), device);
}

}  // namespace plait::learn
