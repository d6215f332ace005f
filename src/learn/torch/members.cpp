#include "learn/torch/members.hpp"

#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "learn/messages.hpp"
#include "learn/torch/tensors.hpp"

namespace plait::learn {
namespace {

/// Each parameter starts on a cache line, as it would in PyTorch.
constexpr std::int64_t parameter_alignment = 16;

/// PyTorch's optimizers, too, take a complex number for two real ones.
at::Tensor in_reals(const at::Tensor& tensor) {
  return tensor.is_complex() ? at::view_as_real(tensor.resolve_conj()) : tensor;
}

Shape shape_from(at::IntArrayRef list) { return Shape(std::span(list.data(), list.size())); }

bool have_same_bytes(const Array& a, const Array& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.count() == 0 || std::memcmp(a.data, b.data, a.bytes()) == 0);
}

/// Its storage starts where it does, because a graph's `as_strided` counts from there.
at::Tensor view_in(const Array& flat, const Parameter& parameter) {
  return tensor_of(flat.part(parameter.offset, flat.count() - parameter.offset))
      .as_strided({parameter.shape.data(), parameter.shape.size()},
                  {parameter.strides.data(), parameter.strides.size()});
}

}  // namespace

Members::Members(std::vector<Member> members, bool trains, std::string origin)
    : origin_(std::move(origin)), members_(std::move(members)) {
  find_ties();
  if (trains) choose_type();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    members_[i].is_trained &= trains && why_not_trained_.empty();
    members_[i].tensor.set_requires_grad(members_[i].is_trained);
    add(i);
  }
  if (parameters_.empty() && why_not_trained_.empty()) {
    why_not_trained_ = "it has no parameter that requires a gradient";
  }
}

void Members::find_ties() {
  std::map<const void*, std::size_t> starts;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    const at::Tensor& tensor = member.tensor;
    const void* start = tensor.numel() > 0 ? tensor.const_data_ptr() : tensor.unsafeGetTensorImpl();
    const std::size_t index = starts.emplace(start, i).first->second;
    Member& first = members_[index];
    const bool is_tied = first.tensor.sizes() == tensor.sizes() &&
                         first.tensor.strides() == tensor.strides() &&
                         first.tensor.scalar_type() == tensor.scalar_type();
    first_of_.push_back(is_tied ? index : i);
    if (is_tied) {
      first.changes |= member.changes;
      member.is_trained = first.is_trained;
    } else if (first.is_trained || member.is_trained) {
      why_not_trained_ = "'" + first.name + "' and '" + member.name +
                         "' share memory in different layouts; tie them as one parameter";
    }
  }
}

void Members::choose_type() {
  const Member* first = nullptr;
  for (const Member& member : members_) {
    if (!member.is_trained) continue;
    const DType dtype = plait_type(c10::toRealValueType(member.tensor.scalar_type()));
    const std::string is =
        "its parameter '" + member.name + "' is " + std::string(info(dtype).name);
    if (dtype != DType::float32 && dtype != DType::float64) {
      why_not_trained_ = is + "; train in float32 or float64";
    } else if (first == nullptr) {
      first = &member;
      dtype_ = dtype;
    } else if (dtype != dtype_) {
      why_not_trained_ = is + " and '" + first->name + "' is not; give all one type";
    }
    if (member.changes) {
      why_not_trained_ = "its graph writes to the parameter '" + member.name +
                         "', as an Embedding with max_norm does";
    }
  }
}

void Members::add(std::size_t i) {
  const Member& member = members_[i];
  const at::Tensor& tensor = member.tensor;
  if (first_of_[i] != i) {
    if (!member.is_trained) tensor.set_data(members_[first_of_[i]].tensor);
  } else if (member.is_trained) {
    const at::Tensor reals = in_reals(tensor);
    // A layout such as channels last decides which kernels run, and which views are possible.
    const at::Tensor laid = reals.is_non_overlapping_and_dense() ? reals : reals.contiguous();
    parameters_.push_back(
        {member.name, shape_from(laid.sizes()), shape_from(laid.strides()), count_});
    count_ += (laid.numel() + parameter_alignment - 1) / parameter_alignment * parameter_alignment;
  } else {
    tensor.set_data(tensor.clone(at::MemoryFormat::Contiguous));
    untrained_.push_back({member.name, array_of(tensor), member.changes});
  }
}

void Members::seat(const Array& flat, std::vector<Parameter> layout) {
  parameters_ = std::move(layout);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const at::Tensor& tensor = members_[i].tensor;
    const auto is_this = [&](const at::Tensor& leaf) { return leaf.is_same(tensor); };
    if (!members_[i].is_trained || std::ranges::any_of(leaves_, is_this)) continue;
    const auto parameter =
        std::ranges::find(parameters_, members_[first_of_[i]].name, &Parameter::name);
    const at::Tensor view = view_in(flat, *parameter).copy_(in_reals(tensor));
    tensor.set_data(tensor.is_complex() ? at::view_as_complex(view) : view);
    leaves_.push_back(tensor);
    parameter_of_leaf_.push_back(parameter - parameters_.begin());
  }
}

void Members::gather(at::TensorList gradients, const Array& flat,
                     std::vector<std::uint8_t>& reached) {
  if (gradient_memory_ != flat.data) {
    gradient_memory_ = nullptr;
    gradient_views_.clear();
    for (const Parameter& parameter : parameters_)
      gradient_views_.push_back(view_in(flat, parameter));
    gradient_memory_ = flat.data;
  }
  reached.assign(parameters_.size(), 0);
  for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
    const at::Tensor& given = gradients[leaf];
    if (!given.defined()) continue;
    const at::Tensor gradient = in_reals(given.layout() == at::kStrided ? given : given.to_dense());
    const std::size_t i = parameter_of_leaf_[leaf];
    if (std::exchange(reached[i], 1) != 0) {
      gradient_views_[i].add_(gradient);
    } else {
      gradient_views_[i].copy_(gradient);
    }
  }
  for (std::size_t i = 0; i < reached.size(); ++i) {
    if (reached[i] == 0) gradient_views_[i].zero_();
  }
}

void Members::detach_buffers() {
  for (const Member& member : members_) {
    if (member.changes && member.tensor.requires_grad()) member.tensor.detach_();
  }
}

void Members::adapt(Records& saved) const {
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    const auto found = saved.find(member.name);
    if (found == saved.end()) {
      if (member.is_transient && first_of_[i] == i)
        saved[member.name] = host_record(member.tensor.clone());
      continue;
    }
    Array& array = found->second.array;
    if (member.is_trained && member.tensor.is_complex() &&
        (array.dtype == DType::complex64 || array.dtype == DType::complex128)) {
      array.dtype = array.dtype == DType::complex64 ? DType::float32 : DType::float64;
      array.shape.push_back(2);
    }
    if (first_of_[i] == i) continue;
    const std::string& first = members_[first_of_[i]].name;
    if (!have_same_bytes(saved.insert({first, found->second}).first->second.array, array)) {
      refuse("'" + first + "' and '" + member.name + "' are one tensor in " + origin_ +
             ", but differ in the file that is loaded");
    }
    saved.erase(found);
  }
}

Records Members::values() const {
  Records records;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    const Record record =
        first_of_[i] == i ? host_record(member.tensor) : records.at(members_[first_of_[i]].name);
    records[member.name] = record;
  }
  return records;
}

}  // namespace plait::learn
