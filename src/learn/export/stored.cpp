#include "learn/export/stored.hpp"

#include "core/fail.hpp"
#include "core/region.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {

TensorView StoredTensor::view(const Archive& archive) const {
  const std::string& bytes = archive.file(file);
  const auto unit = static_cast<std::int64_t>(info(dtype).bytes);
  // As a real number, so that nothing overflows.
  auto last = static_cast<double>(offset);
  bool is_sound = offset >= 0 && strides.size() == shape.size();
  bool is_empty = false;
  for (std::size_t axis = 0; is_sound && axis < shape.size(); ++axis) {
    is_sound = shape[axis] >= 0 && strides[axis] >= 0;
    is_empty |= shape[axis] == 0;
    last += (static_cast<double>(shape[axis]) - 1) * static_cast<double>(strides[axis]);
  }
  const std::int64_t capacity = std::ssize(bytes) / unit;
  if (!is_sound || (!is_empty && last >= static_cast<double>(capacity))) {
    archive.refuse_damaged(fmt::format("a tensor reaches beyond {}", file));
  }
  return {bytes.data() + (is_empty ? 0 : offset * unit), dtype, shape, strides, unit};
}

Record StoredTensor::read(const Archive& archive) const {
  const TensorView elements = view(archive);
  Record record = new_record(dtype, shape);
  Region(elements).read(record.array.data);
  return record;
}

void StoredTensor::write(const Array& values, Archive& archive) const {
  if (values.dtype != dtype || values.shape != shape) {
    fail(ErrorCode::internal, "a tensor no longer fits {} in {}", file, archive.origin);
  }
  const TensorView elements = view(archive);
  Region(elements).write(values.data);
}

Records read_all(const StoredTensors& tensors, const Archive& archive) {
  Records records;
  for (const auto& [name, tensor] : tensors) records[name] = tensor.read(archive);
  return records;
}

}  // namespace plait::learn
