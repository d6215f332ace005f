#pragma once

// Turns the Python arguments of a call into the library's.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "bindings/core/array.hpp"
#include "plait/comm/collective.hpp"

namespace plait::bindings {

/// Each rank's number of rows, or none for an even cut.
using Counts = std::optional<std::vector<std::int64_t>>;

/// From None, seconds or a timedelta.
Timeout to_timeout(nb::handle value);

ReduceOp to_reduce_op(nb::handle op, std::optional<double> factor);

using Bound = std::optional<double>;

/// None without a bound. `needed` says that another argument makes no sense without one.
std::optional<Compression> to_compression(Bound max_error, Bound rel_error, nb::handle level,
                                          bool needed = false);

/// An argument with a part for each rank: a list of arrays, or one array cut along its first axis.
class Cut {
 public:
  Cut(nb::handle value, const Counts& counts, int ranks, Access access, const char* name);

  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
  [[nodiscard]] Parts parts() const;

  /// A new array for one rank's part.
  [[nodiscard]] nb::object new_part(int rank) const;

  /// A new array with `counts` rows like this one's; without counts, a new value of this form.
  [[nodiscard]] nb::object new_whole(const Counts& counts) const;

 private:
  [[nodiscard]] std::int64_t even_rows() const;

  std::vector<Array> arrays_;
  const Counts& counts_;
  int ranks_;
  bool is_list_;
  const char* name_;
};

/// A new array for every rank's `part`, joined along the first axis.
nb::object new_joined(const Array& part, const Counts& counts, int ranks);

/// The Python objects that a call uses, until it is done.
class Loans {
 public:
  TensorView hold(Array array);
  Parts hold(const Cut& cut);

 private:
  std::vector<nb::object> owners_;
};

}  // namespace plait::bindings
