// The codec on arrays that exist already. plait/_codec.py allocates results in the caller's
// library.

#include "bindings/core/codec.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "bindings/core/array.hpp"
#include "bindings/core/gil.hpp"
#include "core/fail.hpp"
#include "plait/codec/codec.hpp"

namespace plait::bindings {
namespace {

using nb::literals::operator""_a;

Execution execution(int threads, std::uintptr_t cuda_stream) {
  return {threads, reinterpret_cast<void*>(cuda_stream)};
}

Array borrow_bytes(nb::handle value, Access access, const char* name) {
  Array array = borrow_array(value, access, name);
  if (array.view.dtype() != DType::uint8 || array.view.axes().size() != 1) {
    fail(ErrorCode::invalid_type, "{} holds {} and has {} axes; it must be bytes, or 1-D uint8",
         name, info(array.view.dtype()).name, array.view.axes().size());
  }
  return array;
}

/// A dtype that the stream's header can tell by its number needs no name.
std::string_view name_if_opaque(const Array& values, std::string_view dtype_name) {
  return values.view.dtype() == DType::opaque ? dtype_name : "";
}

std::size_t room_for(nb::handle x, std::string_view dtype_name) {
  const Array values = borrow_array(x, Access::read, "x");
  return max_compressed_bytes(values.view, name_if_opaque(values, dtype_name));
}

std::size_t compress_into(nb::handle x, std::string_view dtype_name, nb::handle out, double bound,
                          bool is_relative, nb::handle level_name, int threads,
                          std::uintptr_t cuda_stream) {
  const Array values = borrow_array(x, Access::read, "x");
  const Level level = parse_level(level_name);
  const Array stream = borrow_bytes(out, Access::write, "out");
  return without_gil([&] {
    return compress(values.view, stream.view, {bound, is_relative}, level,
                    execution(threads, cuda_stream), name_if_opaque(values, dtype_name));
  });
}

std::pair<double, double> range_of(nb::handle x) {
  const Array values = borrow_array(x, Access::read, "x");
  const ValueRange range = without_gil([&] { return finite_range(values.view); });
  return {range.least, range.greatest};
}

struct PythonCompressed {
  PythonCompressed(nb::handle blob, int threads, std::uintptr_t cuda_stream)
      : bytes(borrow_bytes(blob, Access::read, "the compressed stream")),
        stream(
            without_gil([&] { return Compressed(bytes.view, execution(threads, cuda_stream)); })) {}

  [[nodiscard]] nb::tuple shape() const {
    nb::list extents;
    for (const std::int64_t extent : stream.shape()) extents.append(extent);
    return nb::tuple(extents);
  }

  [[nodiscard]] nb::bytes dtype() const {
    const DType type = stream.type().dtype;
    const std::string_view name = type == DType::opaque ? stream.type_name() : info(type).name;
    return nb::bytes(name.data(), name.size());
  }

  [[nodiscard]] const char* level() const {
    if (!stream.level()) return "lossless";
    return stream.level() == Level::fast ? "fast" : "small";
  }

  void read(std::int64_t first, nb::handle out) const {
    const Array values = borrow_array(out, Access::write, "out");
    without_gil([&] { stream.decompress_slice(first, values.view); });
  }

  Array bytes;
  Compressed stream;
};

}  // namespace

Level parse_level(nb::handle value) {
  const nb::str text(value);
  const std::string_view name = text.c_str();
  if (name == "small") return Level::small;
  if (name == "fast") return Level::fast;
  fail(ErrorCode::invalid_argument, "level is '{}'; give 'small' or 'fast'", name);
}

void bind_codec(nb::module_& module) {
  module.def("max_compressed_bytes", &room_for, "x"_a.none(), "dtype_name"_a);
  module.def("compress_into", &compress_into, "x"_a.none(), "dtype_name"_a, "out"_a, "bound"_a,
             "is_relative"_a, "level"_a.none(), "threads"_a, "cuda_stream"_a,
             "Writes the stream to the start of `out`, and returns its size.");
  module.def("finite_range", &range_of, "x"_a.none(), "The least and the greatest finite value.");
  module.def(
      "absolute_bound",
      [](double rel_error, double least, double greatest) {
        return absolute_bound(rel_error, {least, greatest});
      },
      "rel_error"_a, "least"_a, "greatest"_a);
  nb::class_<PythonCompressed>(module, "Compressed", "A stream whose header has been checked.")
      .def(nb::init<nb::handle, int, std::uintptr_t>(), "blob"_a.none(), "threads"_a,
           "cuda_stream"_a)
      .def_prop_ro("shape", &PythonCompressed::shape)
      .def_prop_ro("dtype", &PythonCompressed::dtype)
      .def_prop_ro("itemsize",
                   [](const PythonCompressed& self) { return self.stream.type().bytes; })
      .def_prop_ro("max_error",
                   [](const PythonCompressed& self) { return self.stream.max_error(); })
      .def_prop_ro("level", &PythonCompressed::level)
      .def("read", &PythonCompressed::read, "first"_a, "out"_a,
           "Fills `out` with the elements from number `first` on.");
}

}  // namespace plait::bindings
