#include "c10d/sparse.hpp"

#include <ATen/core/LegacyTypeDispatch.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plait/core/error.hpp"

namespace plait::pytorch {
namespace {

constexpr std::int64_t max_sparse_axes = 16;

// A header is a row of int64: these fields, and then the shape.
enum Field : std::uint8_t { entries_field, sparse_axes_field, axes_field, shape_field };
constexpr std::int64_t header_length = shape_field + max_sparse_axes;

std::string describe_header(const std::int64_t* header) {
  return c10::str("shape ", at::IntArrayRef(header + shape_field, header[axes_field]), " with ",
                  header[sparse_axes_field], " sparse dimensions");
}

/// Every rank's rows of `mine`, one rank after the other.
at::Tensor gather_rows(const Communicator& communicator, const at::Tensor& mine,
                       const at::Tensor& rows_by_rank, Timeout timeout) {
  std::vector<std::int64_t> shape = mine.sizes().vec();
  shape[0] = rows_by_rank.sum().item<std::int64_t>();
  at::Tensor all = at::empty(shape, mine.options());
  const at::Tensor counts = rows_by_rank * c10::multiply_integers(mine.sizes().slice(1));
  const auto* first = counts.const_data_ptr<std::int64_t>();
  Collective call =
      Collective::allgather(host_view(mine), {host_view(all), {first, first + counts.numel()}});
  call.timeout = timeout;
  communicator.run(call);
  return all;
}

}  // namespace

SparseSum::SparseSum(at::Tensor tensor, int ranks) : tensor_(std::move(tensor)) {
  TORCH_CHECK_TYPE(tensor_.is_sparse(), "Plait: got a tensor of layout ", tensor_.layout(),
                   "; expected a sparse COO one");
  TORCH_CHECK_VALUE(tensor_.dim() <= max_sparse_axes, "Plait: got a sparse tensor of ",
                    tensor_.dim(), " dimensions; expected at most ", max_sparse_axes);
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const at::Tensor merged = tensor_.coalesce();
  indices_ = merged._indices().t().cpu().contiguous();
  values_ = merged._values().resolve_conj().resolve_neg().cpu().contiguous();

  std::vector<std::int64_t> header{merged._nnz(), merged.sparse_dim(), merged.dim()};
  header.insert(header.end(), merged.sizes().begin(), merged.sizes().end());
  header.resize(header_length);
  header_ = at::tensor(header, at::kLong);
  headers_ = at::empty({ranks, header_length}, at::kLong);
}

Collective SparseSum::begin(Operands& operands) {
  operands.add_result(tensor_);
  operands.follow_stream(tensor_.device());
  return Collective::allgather(host_view(header_), host_view(headers_));
}

void SparseSum::finish(const Communicator& communicator, Timeout timeout,
                       Operands& operands) const {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  check_shapes(communicator);
  const at::Tensor entries = headers_.select(1, entries_field);
  const at::Tensor indices = gather_rows(communicator, indices_, entries, timeout);
  const at::Tensor values = gather_rows(communicator, values_, entries, timeout);
  const at::Tensor sum = at::_sparse_coo_tensor_with_dims_and_tensors(
      tensor_.sparse_dim(), tensor_.dense_dim(), tensor_.sizes(), indices.t().contiguous(), values,
      values.options().layout(at::kSparse));
  operands.add_delivery(tensor_, sum.coalesce());
}

void SparseSum::check_shapes(const Communicator& communicator) const {
  const auto* first = headers_.const_data_ptr<std::int64_t>();
  for (int rank = 1; rank < communicator.size(); ++rank) {
    const std::int64_t* other = first + rank * header_length;
    if (std::equal(first + sparse_axes_field, first + header_length, other + sparse_axes_field)) {
      continue;
    }
    const std::string message =
        c10::str("the ranks disagree about a sparse all_reduce: rank 0 passed ",
                 describe_header(first), ", rank ", rank, " passed ", describe_header(other));
    communicator.abort(message);
    throw Error(ErrorCode::mismatch, message);
  }
}

}  // namespace plait::pytorch
