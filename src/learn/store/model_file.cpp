#include "learn/store/model_file.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "learn/store/files.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

/// Weights of the right shapes still give wrong numbers behind another activation.
void check_activations(const DenseSpec& saved, const DenseSpec& spec, const std::string& origin) {
  for (const LayerSpec& layer : spec.layers) {
    const auto other = std::ranges::find(saved.layers, layer.name, &LayerSpec::name);
    if (other == saved.layers.end() || other->activation == layer.activation) continue;
    fail(ErrorCode::invalid_argument,
         "{} does not fit the model: the layer '{}' has the activation {} there, and {} in the "
         "model",
         origin, layer.name, activation_names.at(static_cast<std::size_t>(other->activation)),
         activation_names.at(static_cast<std::size_t>(layer.activation)));
  }
}

}  // namespace

std::string model_bytes(Processor& processor, const Network& network, Description description,
                        Attachments attachments) {
  description.checksum = checksum(read_tensors(processor, network));
  attachments[description_attachment] = write_description(description);
  return network.serialize(attachments);
}

ModelFile ModelFile::read(const std::filesystem::path& path, Runtime& runtime,
                          const Network& network, const std::optional<DenseSpec>& dense) {
  const FileBytes mapped = map_file(path);
  ModelFile file{runtime.read_model(mapped.bytes, path.string()), path.string(), {}, mapped.owner};
  file.description = read_description(file.attachments, file.origin);
  network.adapt(file.tensors);
  check_tensors(network, file.tensors, file.origin);
  if (!file.description) return file;
  if (file.description->checksum != checksum(file.tensors)) {
    fail(ErrorCode::corrupt_data, "{} is damaged: the checksum of its tensors differs",
         file.origin);
  }
  if (dense && file.description->dense) {
    check_activations(*file.description->dense, *dense, file.origin);
  }
  return file;
}

}  // namespace plait::learn
