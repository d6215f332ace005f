#include "plait/codec/codec.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "codec/checks.hpp"
#include "codec/cpu/backend.hpp"
#include "codec/stream.hpp"
#include "core/fail.hpp"
#include "core/plugin.hpp"
#include "core/region.hpp"
#include "core/standard_arithmetic.hpp"

namespace plait {
namespace {

std::string name_of(Device device) {
  return device.kind == Device::Kind::cpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

std::unique_ptr<codec::Backend> open_backend(Device device, Execution execution) {
  if (execution.threads < 0) {
    fail(ErrorCode::invalid_argument, "threads is {}; give a positive number, or 0 for all cores",
         execution.threads);
  }
  if (device.kind == Device::Kind::cpu) return codec::cpu::make_backend(execution.threads);
  static auto* const open = plugin_function<codec::OpenCudaCodec>("cuda", "plait_open_cuda_codec");
  return std::unique_ptr<codec::Backend>(open(device.index, execution.cuda_stream));
}

void check_layout(const TensorView& view, const char* name, std::size_t gpu_alignment) {
  if (view.device().kind == Device::Kind::cpu || view.count() == 0) return;
  if (!view.contiguous() || reinterpret_cast<std::uintptr_t>(view.data()) % gpu_alignment != 0) {
    fail(ErrorCode::invalid_argument,
         "on a GPU, {} must be contiguous and start at a multiple of {} bytes; pass a copy", name,
         gpu_alignment);
  }
}

void check_values(const TensorView& values, const char* name) {
  check_layout(values, name, codec::takes_lossy_bound(values.dtype()) ? values.type().bytes : 1);
}

void check_stream(const TensorView& stream, const char* name) {
  if (!stream.contiguous()) {
    fail(ErrorCode::invalid_argument, "{} has gaps between its bytes; it must be contiguous", name);
  }
  check_layout(stream, name, 8);
}

void check_output(const TensorView& out, const TensorView& input) {
  if (out.read_only()) fail(ErrorCode::invalid_argument, "out is read-only; it must be writable");
  if (out.device() != input.device()) {
    fail(ErrorCode::invalid_argument, "out is on {} and the input on {}; move one to the other",
         name_of(out.device()), name_of(input.device()));
  }
  if (Region(out).may_repeat()) {
    fail(ErrorCode::invalid_argument, "the elements of out overlap each other; pass a real array");
  }
  if (Region(out).bounds().meets(Region(input).bounds())) {
    fail(ErrorCode::invalid_argument, "out overlaps the input; give it memory of its own");
  }
}

}  // namespace

ValueRange finite_range(const TensorView& values, Execution execution) {
  if (!codec::takes_lossy_bound(values.dtype())) {
    fail(ErrorCode::invalid_type,
         "the dtype is {}; only float16, bfloat16, float32 and float64 have a range here",
         info(values.dtype()).name);
  }
  check_values(values, "the input");
  if (values.count() == 0) return {};
  const StandardArithmetic arithmetic;
  return open_backend(values.device(), execution)->finite_range(values);
}

double absolute_bound(double rel_error, ValueRange range) {
  codec::check_bound(ErrorBound::relative(rel_error), DType::float64);
  if (range.least >= range.greatest) return 0;
  const double width = range.greatest - range.least;
  const double bound = std::isinf(width) ? rel_error * (range.greatest / 2 - range.least / 2) * 2
                                         : rel_error * width;
  return std::min(bound, std::numeric_limits<double>::max());
}

std::size_t max_compressed_bytes(const TensorView& values, std::string_view type_name) {
  if (type_name.size() > codec::max_type_name_bytes) {
    fail(ErrorCode::invalid_argument, "the dtype's name has {} bytes; a stream holds at most {}",
         type_name.size(), codec::max_type_name_bytes);
  }
  if (!codec::fits_format(values.type().bytes, codec::shape_of(values))) {
    fail(ErrorCode::invalid_argument,
         "the array has {} axes and {} elements of {} bytes; a stream holds at most {} axes, 1 TiB "
         "in all and 256 KiB in an element, so compress it in parts",
         values.axes().size(), values.count(), values.type().bytes, codec::max_rank);
  }
  // A chunk adds an index entry, a checksum and padding. At worst, tiles of 2-byte values are half
  // full.
  const std::size_t chunks =
      2 * codec::divide_up<std::size_t>(values.bytes(), std::size_t{2} * codec::tile_values);
  return codec::header_bytes(values.axes().size(), type_name.size()) + values.bytes() + 16 * chunks;
}

std::size_t compress(const TensorView& values, const TensorView& out, ErrorBound bound, Level level,
                     Execution execution, std::string_view type_name) {
  codec::check_bound(bound, values.dtype());
  codec::check_level(level);
  check_values(values, "the input");
  check_stream(out, "out");
  check_output(out, values);
  if (const std::size_t needed = max_compressed_bytes(values, type_name); out.bytes() < needed) {
    fail(ErrorCode::invalid_argument,
         "out has {} bytes; this input needs room for {}, as max_compressed_bytes tells",
         out.bytes(), needed);
  }
  return codec::write_stream(*open_backend(values.device(), execution), values, type_name,
                             static_cast<std::byte*>(out.data()), bound, level, execution.threads);
}

std::vector<std::byte> compress(const TensorView& values, ErrorBound bound, Level level,
                                Execution execution) {
  const std::size_t room = max_compressed_bytes(values);
  // Left uninitialised, so that only the pages that the stream fills are ever touched.
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(room);
  const std::size_t size = compress(values, {buffer.get(), room}, bound, level, execution);
  return {buffer.get(), buffer.get() + size};
}

Compressed::Compressed(TensorView stream, Execution execution)
    : stream_(std::move(stream)), execution_(execution) {
  check_stream(stream_, "the compressed stream");
  header_ = std::make_shared<codec::Header>(
      codec::read_header(stream_, *open_backend(stream_.device(), execution_)));
}

ElementType Compressed::type() const { return header_->type; }
std::string_view Compressed::type_name() const { return header_->type_name; }
std::span<const std::int64_t> Compressed::shape() const { return header_->shape; }
std::int64_t Compressed::count() const { return header_->count(); }
double Compressed::max_error() const { return header_->bound; }
std::optional<Level> Compressed::level() const { return header_->level; }

void Compressed::decompress(const TensorView& out) const {
  if (out.count() != count()) {
    fail(ErrorCode::invalid_argument, "out has {} elements; it must have the stream's {}",
         out.count(), count());
  }
  decompress_slice(0, out);
}

void Compressed::decompress_slice(std::int64_t first, const TensorView& out) const {
  if (out.dtype() != type().dtype || out.type().bytes != type().bytes) {
    fail(ErrorCode::invalid_type, "out holds {} of {} bytes; it must hold the stream's {} of {}",
         info(out.dtype()).name, out.type().bytes, info(type().dtype).name, type().bytes);
  }
  if (first < 0 || first > count() - out.count()) {
    fail(ErrorCode::invalid_argument,
         "the slice of {} elements from number {} on does not lie within the stream's {}",
         out.count(), first, count());
  }
  check_values(out, "out");
  check_output(out, stream_);
  codec::read_values(*open_backend(stream_.device(), execution_), *header_, stream_, first, out,
                     execution_.threads);
}

}  // namespace plait
