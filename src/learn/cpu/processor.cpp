#include "learn/cpu/processor.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "learn/cpu/activate.hpp"
#include "learn/cpu/convert.hpp"
#include "learn/cpu/elementwise.hpp"
#include "learn/cpu/fast_arithmetic.hpp"
#include "learn/cpu/product.hpp"

namespace plait::learn::cpu {
namespace {

// The least work that is worth waking a thread for: some tens of microseconds.
constexpr std::int64_t elements_per_task = 1 << 16;
constexpr std::int64_t products_per_task = 1 << 21;

/// Sums are taken over pieces of this length, and then over those, whoever computed them.
constexpr std::int64_t piece_length = 1 << 14;

template <class Visit>
auto with_type(DType dtype, const Visit& visit) {
  if (dtype == DType::float32) return visit(float());
  if (dtype == DType::float64) return visit(double());
  fail(ErrorCode::invalid_argument, "arithmetic needs float32 or float64, but got {}",
       info(dtype).name);
}

template <class T>
T* from(const void* data, std::int64_t first) {
  return data == nullptr ? nullptr : static_cast<T*>(const_cast<void*>(data)) + first;
}

class CpuProcessor final : public Processor {
 public:
  explicit CpuProcessor(Team& team) : team_(team) {}

  [[nodiscard]] Device device() const override { return {}; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    constexpr std::size_t huge_page = 2 << 20;
    constexpr std::size_t beyond_any_memory = std::size_t{1} << 48;
    const bool is_large = bytes >= huge_page / 2;
    const std::size_t alignment = is_large ? huge_page : 64;
    // calloc leaves fresh pages untouched, so memory that is never used costs nothing.
    std::size_t room = bytes + 2 * alignment;
    void* start = bytes < beyond_any_memory ? std::calloc(room, 1) : nullptr;
    if (start == nullptr) {
      fail(ErrorCode::system, "there is not enough memory for {} bytes", bytes);
    }
    std::shared_ptr<void> owner(start, std::free);
    std::align(alignment, bytes, start, room);
    // Weights are read across their rows, each of which would need a page of its own.
    if (is_large) madvise(start, divide_up(bytes, huge_page) * huge_page, MADV_HUGEPAGE);
    return {std::move(owner), start};
  }

  void copy(const Array& from, const Array& to) override { convert(from, to); }

  void copy(DType dtype, const Matrix& from, const Matrix& to) override {
    copy_matrix(dtype, from, to);
  }

  void zero(const Array& values) override {
    if (values.count() > 0) std::memset(values.data, 0, values.bytes());
  }

  void rescale(const Array& from, const Affine& map, const Array& to) override {
    map_affinely(from, map, to);
  }

  void combine(double a, const Array& x, double b, const Array& y) override {
    with_type(y.dtype, [&]<class T>(T type) {
      for_elements(y, [&](std::int64_t i, std::int64_t size) {
        elementwise(type).combine(size, a, from<T>(x.data, i), b, from<T>(y.data, i));
      });
    });
  }

  void multiply(const void* factors, const Array& values) override {
    with_type(values.dtype, [&]<class T>(T type) {
      for_elements(values, [&](std::int64_t i, std::int64_t size) {
        elementwise(type).multiply(size, from<T>(factors, i), from<T>(values.data, i));
      });
    });
  }

  double sum_of_squares(const Array& values) override {
    return with_type(values.dtype, [&]<class T>(T type) {
      return sum_pieces(values, [&](std::int64_t i, std::int64_t size) {
        return elementwise(type).sum_of_squares(size, from<T>(values.data, i));
      });
    });
  }

  double distance(const Distance& how, const Array& output, const Array& label, double scale,
                  void* gradient) override {
    return with_type(output.dtype, [&]<class T>(T type) {
      return sum_pieces(output, [&](std::int64_t i, std::int64_t size) {
        return elementwise(type).distance(size, how, from<T>(output.data, i),
                                          from<T>(label.data, i), scale, from<T>(gradient, i));
      });
    });
  }

  void adam(const AdamStep& step, const Array& weights, const void* gradient, void* mean,
            void* square, void* largest_square) override {
    with_type(weights.dtype, [&]<class T>(T type) {
      for_elements(weights, [&](std::int64_t i, std::int64_t size) {
        elementwise(type).adam(size, AdamFactors<T>(step), from<T>(weights.data, i),
                               from<T>(gradient, i), from<T>(mean, i), from<T>(square, i),
                               from<T>(largest_square, i));
      });
    });
  }

  void sgd(const SgdStep& step, const Array& weights, const void* gradient,
           void* velocity) override {
    with_type(weights.dtype, [&]<class T>(T type) {
      for_elements(weights, [&](std::int64_t i, std::int64_t size) {
        elementwise(type).sgd(size, step, from<T>(weights.data, i), from<T>(gradient, i),
                              from<T>(velocity, i));
      });
    });
  }

  void linear(DType dtype, const Matrix& x, const LayerWeights& weights, bool relu,
              const Matrix& y) override {
    run({.dtype = dtype,
         .rows = y.rows,
         .columns = weights.outputs,
         .depth = weights.inputs,
         .a = {x.data, x.stride},
         .b = {weights.data, weights.stride},
         .c = {y.data, y.stride},
         .b_is_weights = true,
         .bias = biases(dtype, weights),
         .relu = relu});
  }

  void activate(DType dtype, Activation f, const Dropout& dropout, const Matrix& y,
                const Matrix& slope) override {
    share(y.rows, 4 * y.rows * y.columns / elements_per_task,
          [&](std::int64_t first, std::int64_t end) {
            activate_rows(dtype, f, dropout, y, slope, first, end);
          });
  }

  void input_gradient(DType dtype, const Matrix& dy, const LayerWeights& weights, const Gate& gate,
                      bool add, const Matrix& dx) override {
    run({.dtype = dtype,
         .rows = dx.rows,
         .columns = weights.inputs,
         .depth = weights.outputs,
         .a = {dy.data, dy.stride},
         .b = {weights.data, 1, weights.stride},
         .c = {dx.data, dx.stride},
         .b_is_weights = true,
         .gate = gate.kind,
         .gate_values = {gate.values.data, gate.values.stride},
         .add = add});
  }

  void weight_gradient(DType dtype, const Matrix& x, const Matrix& dy,
                       const LayerWeights& gradient) override {
    Product product{.dtype = dtype,
                    .rows = gradient.inputs,
                    .columns = gradient.outputs,
                    .depth = dy.rows,
                    .a = {x.data, 1, x.stride},
                    .b = {dy.data, dy.stride},
                    .c = {gradient.data, gradient.stride}};
    run(product);
    // A bias is the weight of an input that is always 1.
    with_type(dtype, [&](auto one) {
      one = 1;
      product.rows = 1;
      product.a = {&one, 0, 0};
      product.c.data = biases(dtype, gradient);
      run(product);
    });
  }

 private:
  static void* biases(DType dtype, const LayerWeights& weights) {
    return from<std::byte>(weights.data, weights.inputs * weights.stride * info(dtype).bytes);
  }

  /// Calls `work(first, end)` for ranges that make up `count`, on at most `worth` threads.
  template <class Work>
  void share(std::int64_t count, std::int64_t worth, const Work& work) {
    const std::int64_t most = std::min(count, worth);
    const int tasks =
        most < 2 ? 1 : static_cast<int>(std::min<std::int64_t>(most, team_.team_size()));
    const auto task = [&](int i) {
      const FastArithmetic arithmetic;
      work(count * i / tasks, count * (i + 1) / tasks);
    };
    if (tasks == 1) return task(0);
    team_.spread(tasks, std::cref(task));
  }

  /// Calls `work(first, size)` for ranges that make up the array.
  template <class Work>
  void for_elements(const Array& array, const Work& work) {
    const std::int64_t size = array.count();
    share(divide_up(size, piece_length), size / elements_per_task,
          [&](std::int64_t first, std::int64_t end) {
            work(first * piece_length, std::min(end * piece_length, size) - first * piece_length);
          });
  }

  template <class Sum>
  double sum_pieces(const Array& array, const Sum& sum) {
    const std::int64_t size = array.count();
    const FastArithmetic arithmetic;
    if (size <= piece_length) return sum(0, size);
    std::vector<double> sums(divide_up(size, piece_length));
    share(std::ssize(sums), size / elements_per_task, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i) {
        sums[i] = sum(i * piece_length, std::min(piece_length, size - i * piece_length));
      }
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  void run(const Product& p) {
    if (p.rows == 0 || p.columns == 0) return;
    // With few rows or little depth, the time goes into moving b or c.
    const auto at_least_8 = [](std::int64_t count) { return std::max<std::int64_t>(count, 8); };
    const std::int64_t worth =
        at_least_8(p.rows) * at_least_8(p.columns) * at_least_8(p.depth) / products_per_task;
    const std::int64_t row_parts = divide_up(p.rows, Block::row_grain);
    const std::int64_t column_parts = divide_up(p.columns, Block::column_grain);
    if (row_parts >= column_parts) {
      share(row_parts, worth, [&](std::int64_t first, std::int64_t end) {
        compute(p,
                {first * Block::row_grain, std::min(end * Block::row_grain, p.rows), 0, p.columns});
      });
    } else {
      share(column_parts, worth, [&](std::int64_t first, std::int64_t end) {
        compute(p, {0, p.rows, first * Block::column_grain,
                    std::min(end * Block::column_grain, p.columns)});
      });
    }
  }

  Team& team_;
};

}  // namespace

std::unique_ptr<Processor> make_processor(Team& team) {
  return std::make_unique<CpuProcessor>(team);
}

}  // namespace plait::learn::cpu
