#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "plait/learn/array.hpp"

namespace plait::learn {

/// Rows that lie `stride` elements apart. What lies between them is not the matrix's to touch.
struct Matrix {
  void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t stride = 0;
};

/// A layer's weights, or their gradients: a row for each input and then a row of biases, with a
/// column for each output. Rows start at multiples of 64 bytes and are padded with zeros, which may
/// be read, and written with zeros.
struct LayerWeights {
  void* data = nullptr;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t stride = 0;

  /// The stride for so many outputs. It is the same on every machine, because ranks add up their
  /// gradients as flat arrays. It avoids multiples of 1 KiB, whose rows share cache sets.
  static constexpr std::int64_t stride_for(std::int64_t outputs) {
    const std::int64_t padded = (outputs + 15) / 16 * 16;
    return padded % 256 == 0 ? padded + 16 : padded;
  }
};

/// PyTorch's functions of these names, with its default settings.
enum class Activation : std::uint8_t {
  identity,
  relu,
  leaky_relu,
  elu,
  gelu,
  silu,
  tanh,
  sigmoid,
  softplus,
};
inline constexpr auto activation_names = std::to_array<std::string_view>(
    {"identity", "relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid", "softplus"});

struct Dropout {
  double probability = 0;  ///< Up to and including 1.
  std::uint64_t seed = 0;  ///< With an element's row and column, it alone decides that one's fate.
};

/// What a gradient passes on its way back through an activation.
struct Gate {
  enum class Kind : std::uint8_t {
    open,
    positive,  ///< Zero where `values` is not above zero.
    factor,    ///< Multiplied by `values`.
  };
  Kind kind = Kind::open;
  Matrix values{};
};

/// to[i] = (from[i] - before[c]) * factor[c] + after[c], where c = i / repeat % factor.size(). It
/// is computed in float64. The three lists lie on the host and are equally long.
struct Affine {
  std::span<const double> before;
  std::span<const double> factor;
  std::span<const double> after;
  std::int64_t repeat = 1;
};

struct Distance {
  enum class Kind : std::uint8_t { mse, l1, huber };
  Kind kind = Kind::mse;
  double delta = 1;  ///< Where Huber's loss turns linear.
};

/// One update of torch.optim.Adam or AdamW, whose gradient is `gradient_scale` times the given one.
struct AdamStep {
  double gradient_scale;
  double learning_rate;
  double beta1;
  double beta2;
  double eps;
  double weight_decay;
  bool decoupled;
  std::int64_t step;  ///< From 1.
};

/// Likewise for torch.optim.SGD.
struct SgdStep {
  double gradient_scale;
  double learning_rate;
  double momentum;
  double dampening;
  double weight_decay;
  bool nesterov;
  bool first;  ///< The velocity is set to the gradient.
};

/// The arithmetic of one device. Unless stated, all arrays of a call lie on that device, have one
/// type, float32 or float64, and equally many elements, perhaps none. They need no alignment beyond
/// their elements'. A NaN in an input reaches the output. No result depends on the number of
/// threads. Any thread may call.
class Processor {
 public:
  virtual ~Processor() = default;

  [[nodiscard]] virtual Device device() const = 0;

  /// Zeros, at a multiple of 64 bytes. Throws when there is not enough memory.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;

  /// Either side may lie on the host. Types may be any that are equal, or any two of float32,
  /// float64, float16, bfloat16, int32, int64, uint8 and bool.
  virtual void copy(const Array& from, const Array& to) = 0;
  virtual void copy(DType dtype, const Matrix& from, const Matrix& to) = 0;
  virtual void zero(const Array& values) = 0;

  /// The two may differ in type, or be the same array.
  virtual void rescale(const Array& from, const Affine& map, const Array& to) = 0;

  /// y = a x + b y
  virtual void combine(double a, const Array& x, double b, const Array& y) = 0;

  /// values[i] *= factors[i]
  virtual void multiply(const void* factors, const Array& values) = 0;

  /// Ranks clip by this, so all CPUs that have FMA must give the same bits.
  virtual double sum_of_squares(const Array& values) = 0;

  /// The sum of the elements' losses. Unless `gradient` is null, it gets the sum's gradient times
  /// `scale`.
  virtual double distance(const Distance& how, const Array& output, const Array& label,
                          double scale, void* gradient) = 0;

  /// `largest_square` is null without AMSGrad, and `velocity` without momentum.
  virtual void adam(const AdamStep& step, const Array& weights, const void* gradient, void* mean,
                    void* square, void* largest_square) = 0;
  virtual void sgd(const SgdStep& step, const Array& weights, const void* gradient,
                   void* velocity) = 0;

  /// y = x W + b, and then perhaps max(y, 0).
  virtual void linear(DType dtype, const Matrix& x, const LayerWeights& weights, bool relu,
                      const Matrix& y) = 0;

  /// y = dropout(f(y)). Unless its data is null, `slope` gets the derivative of all that.
  virtual void activate(DType dtype, Activation f, const Dropout& dropout, const Matrix& y,
                        const Matrix& slope) = 0;

  /// dx = gate(dy Wᵀ), or dx += that.
  virtual void input_gradient(DType dtype, const Matrix& dy, const LayerWeights& weights,
                              const Gate& gate, bool add, const Matrix& dx) = 0;

  /// dW = xᵀ dy, and db = the sum of dy's rows.
  virtual void weight_gradient(DType dtype, const Matrix& x, const Matrix& dy,
                               const LayerWeights& gradient) = 0;
};

/// An array that owns its memory, and keeps it when it shrinks.
class Buffer {
 public:
  /// The elements are zeros the first time, and undefined after a change.
  const Array& resize(Processor& processor, DType dtype, const Shape& shape) {
    array_ = {reserve(processor, shape.count() * info(dtype).bytes), dtype, processor.device(),
              shape};
    return array_;
  }

  /// Only the memory, which is never null.
  void* reserve(Processor& processor, std::size_t bytes) {
    if (bytes > capacity_ || !memory_) {
      memory_ = processor.allocate(std::max<std::size_t>(bytes, 1));
      capacity_ = bytes;
    }
    return memory_.get();
  }

  const Array& operator*() const { return array_; }
  const Array* operator->() const { return &array_; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t capacity_ = 0;
  Array array_;
};

}  // namespace plait::learn
