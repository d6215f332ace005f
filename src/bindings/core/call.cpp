#include "bindings/core/call.hpp"

#include <strings.h>

#include <string>
#include <string_view>
#include <utility>

#include "bindings/core/codec.hpp"
#include "core/fail.hpp"

namespace plait::bindings {
namespace {

Op to_op(nb::handle value) {
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &length);
  if (text == nullptr) {
    PyErr_Clear();
    fail(ErrorCode::invalid_type, "op is {}; pass a plait.Op or its name", nb::repr(value).c_str());
  }
  constexpr int op_count = static_cast<int>(Op::premul_sum) + 1;
  for (int i = 0; i < op_count; ++i) {
    const std::string_view known = name(static_cast<Op>(i));
    if (std::cmp_equal(known.size(), length) &&
        strncasecmp(text, known.data(), known.size()) == 0) {
      return static_cast<Op>(i);
    }
  }
  std::string choices;
  for (int i = 0; i < op_count; ++i) choices += fmt::format(" {}", name(static_cast<Op>(i)));
  fail(ErrorCode::invalid_argument, "op is {}; the choices are:{}", nb::repr(value).c_str(),
       choices);
}

std::int64_t total_rows(const std::vector<std::int64_t>& counts, int ranks) {
  if (std::cmp_not_equal(counts.size(), ranks)) {
    fail(ErrorCode::invalid_argument, "there are {} counts; pass one for each of the {} ranks",
         counts.size(), ranks);
  }
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(total, count, &total)) {
      fail(ErrorCode::invalid_argument, "one of the counts is {}; pass numbers of rows", count);
    }
  }
  return total;
}

/// An array without axes counts as one row.
std::int64_t rows_of(const Array& array) {
  return array.view.axes().empty() ? 1 : array.view.axes().front().extent;
}

nb::object new_rows(const Array& like, std::int64_t rows) {
  std::vector<std::int64_t> shape = like.shape();
  if (shape.empty()) shape.emplace_back();
  shape.front() = rows;
  return new_array_like(like, shape);
}

}  // namespace

Timeout to_timeout(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  double seconds = 0;
  if (nb::try_cast(value, seconds)) return Seconds(seconds);
  if (nb::hasattr(value, "total_seconds")) return to_timeout(value.attr("total_seconds")());
  fail(ErrorCode::invalid_type, "timeout is {}; pass seconds or a timedelta",
       nb::repr(value).c_str());
}

ReduceOp to_reduce_op(nb::handle op, std::optional<double> factor) {
  const Op kind = to_op(op);
  if (factor && kind != Op::premul_sum) {
    fail(ErrorCode::invalid_argument, "a factor was given with {}; only premul_sum takes one",
         name(kind));
  }
  if (!factor && kind == Op::premul_sum) {
    fail(ErrorCode::invalid_argument, "premul_sum was given no factor; pass factor=");
  }
  return {kind, factor.value_or(1)};
}

std::optional<Compression> to_compression(Bound max_error, Bound rel_error, nb::handle level,
                                          bool needed) {
  if (!max_error && !rel_error && level.is_none() && !needed) return std::nullopt;
  if (max_error.has_value() == rel_error.has_value()) {
    fail(ErrorCode::invalid_type, "to compress, give either max_error or rel_error");
  }
  return Compression{
      max_error ? ErrorBound::absolute(*max_error) : ErrorBound::relative(*rel_error),
      level.is_none() ? Level::small : parse_level(level)};
}

Cut::Cut(nb::handle value, const Counts& counts, int ranks, Access access, const char* name)
    : counts_(counts),
      ranks_(ranks),
      is_list_(PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())),
      name_(name) {
  if (!is_list_) {
    const std::int64_t rows = rows_of(arrays_.emplace_back(borrow_array(value, access, name)));
    if (counts && total_rows(*counts, ranks) != rows) {
      fail(ErrorCode::invalid_argument, "the counts add up to {} rows, but {} has {}",
           total_rows(*counts, ranks), name, rows);
    }
    return;
  }
  if (counts) fail(ErrorCode::invalid_argument, "{} is a list, so it takes no counts", name);
  for (const nb::handle item : nb::tuple(value)) {
    const std::string label = fmt::format("{}[{}]", name, arrays_.size());
    arrays_.push_back(borrow_array(item, access, label.c_str()));
  }
  if (std::cmp_not_equal(arrays_.size(), ranks)) {
    fail(ErrorCode::invalid_argument,
         "{} is a list of {} arrays; pass one for each of the {} ranks", name, arrays_.size(),
         ranks);
  }
}

Parts Cut::parts() const {
  Parts parts;
  if (is_list_) {
    parts.list.reserve(arrays_.size());
    for (const Array& array : arrays_) parts.list.push_back(array.view);
    return parts;
  }
  parts.whole = arrays_.front().view;
  if (counts_) {
    const std::int64_t rows = rows_of(arrays_.front());
    const std::int64_t row_size = rows == 0 ? 0 : parts.whole.count() / rows;
    parts.counts = *counts_;
    for (std::int64_t& count : parts.counts) count *= row_size;
  }
  return parts;
}

nb::object Cut::new_part(int rank) const {
  if (is_list_) return new_array_like(arrays_.at(rank), arrays_.at(rank).shape());
  return new_rows(arrays_.front(), counts_ ? counts_->at(rank) : even_rows());
}

std::int64_t Cut::even_rows() const {
  const std::int64_t rows = rows_of(arrays_.front());
  if (rows % ranks_ != 0) {
    fail(ErrorCode::invalid_argument,
         "{} has {} rows, which {} ranks cannot share evenly; pass counts=", name_, rows, ranks_);
  }
  return rows / ranks_;
}

nb::object Cut::new_whole(const Counts& counts) const {
  const Array& like = arrays_.front();
  if (counts) return new_rows(like, total_rows(*counts, ranks_));
  if (counts_) {
    fail(ErrorCode::invalid_argument,
         "with counts, the size of the result is unknown; pass out_counts= or out=");
  }
  if (is_list_) {
    nb::list parts;
    for (int rank = 0; rank < ranks_; ++rank) parts.append(new_part(rank));
    return parts;
  }
  return new_rows(like, even_rows() * ranks_);
}

nb::object new_joined(const Array& part, const Counts& counts, int ranks) {
  std::int64_t rows = 0;
  if (counts) {
    rows = total_rows(*counts, ranks);
  } else if (__builtin_mul_overflow(rows_of(part), ranks, &rows)) {
    fail(ErrorCode::invalid_argument, "{} times {} rows are too many", ranks, rows_of(part));
  }
  return new_rows(part, rows);
}

TensorView Loans::hold(Array array) {
  owners_.push_back(std::move(array.owner));
  return std::move(array.view);
}

Parts Loans::hold(const Cut& cut) {
  for (const Array& array : cut.arrays()) owners_.push_back(array.owner);
  return cut.parts();
}

}  // namespace plait::bindings
