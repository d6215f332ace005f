#include "learn/weights.hpp"

#include <set>

#include "core/fail.hpp"
#include "core/region.hpp"
#include "learn/config/words.hpp"
#include "learn/messages.hpp"
#include "learn/staging.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

TensorView view_of(const Parameter& parameter, const Array& flat) {
  return {flat.part(parameter.offset, 0).data, flat.dtype, parameter.shape, parameter.strides,
          static_cast<std::int64_t>(info(flat.dtype).bytes)};
}

/// The array itself, if it lies on the host.
Record on_host(Processor& processor, const Array& array) {
  return array.device == Device{} ? Record{array, nullptr} : to_host(processor, array);
}

void check_tensor(const Records& tensors, const std::string& name, const Shape& shape, DType dtype,
                  const std::string& origin) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) {
    fail(ErrorCode::invalid_argument, "{} does not fit the model: it lacks '{}' of shape {}",
         origin, name, describe(shape));
  }
  const Array& saved = found->second.array;
  if (saved.shape != shape) {
    fail(ErrorCode::invalid_argument,
         "{} does not fit the model: '{}' has the shape {} there, and {} in the model", origin,
         name, describe(saved.shape), describe(shape));
  }
  if (saved.dtype != dtype && !(is_float(saved.dtype) && is_float(dtype))) {
    fail(ErrorCode::invalid_argument,
         "{} does not fit the model: '{}' is {} there, and {} in the model", origin, name,
         info(saved.dtype).name, info(dtype).name);
  }
}

}  // namespace

Record to_host(Processor& processor, const Array& array) {
  Record record = new_record(array.dtype, array.shape);
  processor.copy(array, record.array);
  return record;
}

Records split_parameters(Processor& processor, const Network& network, const Array& flat,
                         const std::string* only) {
  const Record whole = on_host(processor, flat);
  Records tensors;
  for (const Parameter& parameter : network.parameters()) {
    if (only && parameter.name != *only) continue;
    const Record& part = tensors[parameter.name] = new_record(flat.dtype, parameter.shape);
    const TensorView view = view_of(parameter, whole.array);
    Region(view).read(part.array.data);
  }
  return tensors;
}

void join_parameters(Processor& processor, const Network& network, const Records& tensors,
                     const Array& flat) {
  // A copy even on the host, so that a failure half way changes nothing.
  const Record whole = to_host(processor, flat);
  for (const Parameter& parameter : network.parameters()) {
    const auto found = tensors.find(parameter.name);
    if (found == tensors.end()) continue;
    const Record converted = new_record(flat.dtype, parameter.shape);
    processor.copy(found->second.array, converted.array);
    const TensorView view = view_of(parameter, whole.array);
    Region(view).write(converted.array.data);
  }
  processor.copy(whole.array, flat);
}

void check_parameters(const Network& network, const Records& tensors, const std::string& origin) {
  for (const Parameter& parameter : network.parameters()) {
    check_tensor(tensors, parameter.name, parameter.shape, network.weights().dtype, origin);
  }
}

Records read_tensors(Processor& processor, const Network& network, const std::string* only) {
  Records tensors = split_parameters(processor, network, network.weights(), only);
  for (const Untrained& other : network.untrained()) {
    if (!only || other.name == *only) tensors[other.name] = on_host(processor, other.array);
  }
  return tensors;
}

std::vector<std::pair<std::string, Array>> list_tensors(const Network& network) {
  std::vector<std::pair<std::string, Array>> list;
  const Array& flat = network.weights();
  for (const Parameter& parameter : network.parameters()) {
    list.emplace_back(parameter.name, Array{nullptr, flat.dtype, flat.device, parameter.shape});
  }
  for (const Untrained& other : network.untrained()) {
    list.emplace_back(other.name, other.array).second.data = nullptr;
  }
  return list;
}

namespace {

Array find_tensor(const Network& network, const std::string& name, const TensorView& given) {
  std::vector<std::string> names;
  for (const auto& [known, array] : list_tensors(network)) {
    names.push_back(known);
    if (known != name) continue;
    check_same_layout(shape_of(given), "array", array.shape, quote(name));
    return array;
  }
  fail(ErrorCode::invalid_argument, "the model has no tensor {}; {}", quote(name),
       suggest(name, names));
}

}  // namespace

void give_tensor(Runtime& runtime, Processor& processor, const Network& network,
                 const std::string& name, const TensorView& target) {
  Stage::check_target(target, "weights'", find_tensor(network, name, target));
  Stage(runtime, processor).give(read_tensors(processor, network, &name).at(name).array, target);
}

Record take_tensor(Runtime& runtime, Processor& processor, const Network& network,
                   const std::string& name, const TensorView& values) {
  const DType dtype = find_tensor(network, name, values).dtype;
  if (is_float(values.dtype()) && !is_float(dtype)) {
    fail(ErrorCode::invalid_type, "the array holds {}, but '{}' is {}", info(values.dtype()).name,
         name, info(dtype).name);
  }
  return to_host(processor, Stage(runtime, processor).take(values, "array"));
}

void check_tensors(const Network& network, const Records& tensors, const std::string& origin) {
  check_parameters(network, tensors, origin);
  std::set<std::string> names;
  for (const Parameter& parameter : network.parameters()) names.insert(parameter.name);
  for (const Untrained& other : network.untrained()) {
    check_tensor(tensors, other.name, other.array.shape, other.array.dtype, origin);
    names.insert(other.name);
  }
  for (const auto& [name, record] : tensors) {
    if (!names.contains(name)) {
      fail(ErrorCode::invalid_argument,
           "{} does not fit the model: it has '{}' of shape {}, which the model lacks", origin,
           name, describe(record.array.shape));
    }
  }
}

void write_tensors(Processor& processor, Network& network, const Records& tensors) {
  join_parameters(processor, network, tensors, network.weights());
  for (const Untrained& other : network.untrained()) {
    const auto found = tensors.find(other.name);
    if (found != tensors.end()) processor.copy(found->second.array, other.array);
  }
}

void share_tensors(const Group& group, Processor& processor, Network& network) {
  std::string layout(info(network.weights().dtype).name);
  for (const Parameter& parameter : network.parameters()) {
    layout += parameter.name + describe(parameter.shape);
  }
  for (const Untrained& other : network.untrained()) {
    layout += fmt::format("{}{}{}{}", other.name, describe(other.array.shape),
                          info(other.array.dtype).name, other.changes);
  }
  group.require_equal(checksum(layout),
                      "the ranks' models differ in the names, shapes or types of their tensors");
  group.broadcast(processor, network.weights());
  for (const Untrained& other : network.untrained()) group.broadcast(processor, other.array);
}

}  // namespace plait::learn
