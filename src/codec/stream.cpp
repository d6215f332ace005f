#include "codec/stream.hpp"

#include <memory>

#include "codec/cpu/lossless.hpp"
#include "core/fail.hpp"
#include "core/standard_arithmetic.hpp"

namespace plait::codec {
namespace {

bool on_host(const TensorView& view) { return view.device().kind == Device::Kind::cpu; }

auto host_buffer(std::size_t bytes) { return std::make_unique_for_overwrite<std::byte[]>(bytes); }

std::uint64_t encode_lossless_through_host(Backend& backend, const Header& header,
                                           const TensorView& values, std::byte* index,
                                           int threads) {
  const auto host_values = host_buffer(values.bytes());
  const auto host_index = host_buffer(max_compressed_bytes(values));
  backend.copy_to_host(host_values.get(), values.data(), values.bytes());
  const std::uint64_t words = cpu::encode_lossless(
      header, {host_values.get(), values.type(), values.count()}, host_index.get(), threads);
  backend.copy_from_host(index, host_index.get(), 8 * header.chunks() + 4 * words);
  backend.finish();
  return words;
}

std::optional<std::int64_t> decode_lossless_through_host(Backend& backend, const Header& header,
                                                         Body body, std::int64_t first,
                                                         const TensorView& out, int threads) {
  const std::size_t body_bytes = 8 * body.chunks + 4 * body.words;
  const auto host_index = host_buffer(body_bytes);
  const auto host_out = host_buffer(out.bytes());
  backend.copy_to_host(host_index.get(), body.index, body_bytes);
  body.index = host_index.get();
  const auto damaged =
      cpu::decode_lossless(header, body, first, {host_out.get(), out.type(), out.count()}, threads);
  if (!damaged) backend.copy_from_host(out.data(), host_out.get(), out.bytes());
  backend.finish();
  return damaged;
}

Header describe(Backend& backend, const TensorView& values, ErrorBound bound, Level level) {
  Header header;
  header.type = values.type();
  header.shape = shape_of(values);
  if (bound.value == 0) return header;
  const ValueRange range =
      bound.is_relative && values.count() > 0 ? backend.finite_range(values) : ValueRange{};
  header.level = level;
  header.tiling = choose_tiling(header.shape);
  header.bound = bound.is_relative ? absolute_bound(bound.value, range) : bound.value;
  header.step = choose_step(values.dtype(), header.bound, range);
  return header;
}

}  // namespace

std::vector<std::int64_t> shape_of(const TensorView& view) {
  std::vector<std::int64_t> shape;
  shape.reserve(view.axes().size());
  for (const Axis& axis : view.axes()) shape.push_back(axis.extent);
  return shape;
}

std::size_t write_stream(Backend& backend, const TensorView& values, std::string_view type_name,
                         std::byte* out, ErrorBound bound, Level level, int threads) {
  const StandardArithmetic arithmetic;
  Header header = describe(backend, values, bound, level);
  header.type_name = type_name;
  const std::vector<std::byte> sealed = header.seal();
  backend.copy_from_host(out, sealed.data(), sealed.size());
  std::byte* index = out + sealed.size();
  std::uint64_t words = 0;
  if (values.count() == 0) {
    backend.finish();
  } else if (header.level) {
    words = backend.encode(header.plan(), values, index);
  } else if (on_host(values)) {
    words = cpu::encode_lossless(header, values, index, threads);
  } else {
    words = encode_lossless_through_host(backend, header, values, index, threads);
  }
  return sealed.size() + 8 * header.chunks() + 4 * words;
}

void read_values(Backend& backend, const Header& header, const TensorView& stream,
                 std::int64_t first, const TensorView& out, int threads) {
  if (out.count() == 0) return;
  const StandardArithmetic arithmetic;
  const std::int64_t chunks = header.chunks();
  const Body body{.index = static_cast<const std::byte*>(stream.data()) + header.bytes(),
                  .chunks = chunks,
                  .words = (stream.bytes() - header.bytes() - 8 * chunks) / 4};
  std::optional<std::int64_t> damaged;
  if (header.level) {
    damaged = backend.decode(header.plan(), body, first, out);
  } else if (on_host(out)) {
    damaged = cpu::decode_lossless(header, body, first, out, threads);
  } else {
    damaged = decode_lossless_through_host(backend, header, body, first, out, threads);
  }
  if (damaged) {
    fail(ErrorCode::corrupt_data,
         "the compressed stream is damaged: chunk {} of {} fails its checks", *damaged + 1, chunks);
  }
}

}  // namespace plait::codec
