#include "learn/torch/script.hpp"

#include <caffe2/serialize/in_memory_adapter.h>
#include <torch/csrc/jit/serialization/import.h>

#include <sstream>

#include "learn/torch/tensors.hpp"

namespace plait::learn {
namespace {

namespace jit = torch::jit;

jit::Module load_module(std::string_view bytes, at::Device device) {
  return jit::load(std::make_shared<caffe2::serialize::MemoryReadAdapter>(bytes.data(), bytes.size()),
                   device);
}

std::string save_module(const jit::Module& module, const Attachments& attachments) {
  std::ostringstream stream;
  module.save(stream, {attachments.begin(), attachments.end()});
  return std::move(stream).str();
}

}  // namespace

std::string write_script_parameters(const Records& tensors, const Attachments& attachments) {
  const auto classes = std::make_shared<jit::CompilationUnit>();
  const auto new_module = [&] { return jit::Module("__torch__.Module", classes, true); };
  const jit::Module top = new_module();
  for (const auto& [name, record] : tensors) {
    jit::Module owner = top;
    std::size_t start = 0;
    for (std::size_t dot = 0; (dot = name.find('.', start)) != std::string::npos; start = dot + 1) {
      const std::string child = name.substr(start, dot - start);
      if (!owner.hasattr(child)) owner.register_module(child, new_module());
      owner = owner.attr(child).toModule();
    }
    const at::Tensor tensor = tensor_of(record.array);
    owner.register_parameter(name.substr(start), tensor.set_requires_grad(tensor.is_floating_point()),
                             false);
  }
  return save_module(top, attachments);
}

Records read_script_tensors(std::string_view bytes) {
  const jit::Module module = load_module(bytes, at::kCPU);
  Records tensors;
  for (const auto& [name, value] : module.named_parameters()) tensors[name] = host_record(value);
  for (const auto& [name, value] : module.named_buffers()) tensors[name] = host_record(value);
  return tensors;
}

}  // namespace plait::learn
