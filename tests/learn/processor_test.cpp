#include "learn/cpu/processor.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "learn/formulas.hpp"
#include "plait/core/error.hpp"

namespace plait::learn {
namespace {

using Exact = long double;
using Index = std::int64_t;

struct Threads final : Team {
  int size = 1;
  int calls = 0;

  [[nodiscard]] int team_size() const override { return size; }
  void spread(int tasks, const std::function<void(int)>& task) override {
    ++calls;
    std::vector<std::jthread> threads;
    threads.reserve(tasks);
    for (int i = 0; i < tasks; ++i) threads.emplace_back(task, i);
  }
};

/// A random matrix that ends where the memory does, with NaN between its rows.
template <class T>
class Table {
 public:
  Table(Index rows, Index columns, Index gap = 0)
      : matrix{nullptr, rows, columns, columns + gap},
        size_(std::max<Index>(rows * (columns + gap) - gap, 0)) {
    static std::minstd_rand random(1);
    const std::size_t page = getpagesize();
    const std::size_t bytes = (size_ * sizeof(T) / page + 2) * page;
    memory_ = {mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               [bytes](void* start) { munmap(start, bytes); }};
    T* end = reinterpret_cast<T*>(static_cast<char*>(memory_.get()) + bytes - page);
    mprotect(end, page, PROT_NONE);
    matrix.data = end - size_;
    for (Index i = 0; i < size_; ++i) {
      (*this)[i] = i % matrix.stride < columns ? static_cast<T>(random() * 0x1p-30 - 1) : NAN;
    }
  }

  T& operator[](Index i) const { return data()[i]; }
  T& operator()(Index row, Index column) const { return data()[row * matrix.stride + column]; }
  [[nodiscard]] T* data() const { return static_cast<T*>(matrix.data); }
  [[nodiscard]] Array array() const { return Array::of(data(), size_); }
  [[nodiscard]] std::vector<T> values() const { return {data(), data() + size_}; }

  Matrix matrix;

 private:
  Index size_;
  std::shared_ptr<void> memory_;
};

template <class T>
struct Weights : Table<T> {
  LayerWeights layer;

  Weights(Index inputs, Index outputs)
      : Table<T>(inputs + 1, LayerWeights::stride_for(outputs)),
        layer{this->data(), inputs, outputs, this->matrix.stride} {
    for (Index i = 0; i <= inputs; ++i) std::fill(&(*this)(i, outputs), &(*this)(i + 1, 0), 0);
  }
};

/// Whether `table` holds `expected(row, column)`, in units of rounding, and nothing was written
/// between its rows.
template <class T>
testing::AssertionResult holds(const Table<T>& table, double units,
                               const std::function<Exact(Index, Index)>& expected) {
  const Matrix& matrix = table.matrix;
  for (Index i = 0, size = table.array().count(); i < size; ++i) {
    const Index row = i / matrix.stride;
    const Index column = i % matrix.stride;
    const Exact wanted = column < matrix.columns ? expected(row, column) : NAN;
    const Exact slack = units * std::numeric_limits<T>::epsilon() * (1 + std::abs(wanted));
    if (std::isnan(wanted) ? !std::isnan(table[i]) : !(std::abs(table[i] - wanted) <= slack)) {
      return testing::AssertionFailure()
             << "(" << row << ", " << column << ") is " << table[i] << " and not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

double sum_over(Index count, const auto& term) {
  Exact sum = 0;
  for (Index k = 0; k < count; ++k) sum += term(k);
  return static_cast<double>(sum);
}

void on_each_target(const std::function<void()>& check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if ((target & (HWY_SSE4 | HWY_SSSE3)) != 0) continue;  // They run the portable code.
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().DeInit();
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
  hwy::GetChosenTarget().DeInit();
}

struct Layout {
  Index rows, inputs, outputs, gap;
};

/// Every edge of a tile, a panel and a block.
void on_each_layout(const std::function<void(Index, Index, Index, Index)>& check) {
  std::vector<Layout> layouts{
      {0, 5, 7, 0},     {4, 0, 7, 0},     {1, 1, 1, 0},    {1, 32, 64, 0},    {32, 64, 8, 0},
      {300, 23, 64, 0}, {270, 64, 1, 0},  {70, 140, 6, 1}, {16, 131, 530, 0}, {3, 530, 256, 0},
      {40, 530, 12, 0}, {33, 14, 256, 0}, {2, 280, 2, 2},  {1, 270, 600, 1},  {13, 512, 130, 0},
      {9, 130, 512, 0}, {20, 530, 2, 1},  {540, 70, 3, 0}, {50, 270, 40, 0}};
  std::minstd_rand random(2);
  for (Index i = 0; i < 40; ++i) {
    const auto up_to = [&](Index most) { return static_cast<Index>(random() % most) + 1; };
    layouts.push_back({up_to(21), up_to(70), up_to(i % 3 == 0 ? 8 : 90), i % 2 * 3});
  }
  on_each_target([&] {
    for (const auto [rows, inputs, outputs, gap] : layouts) {
      SCOPED_TRACE(testing::Message() << rows << " x " << inputs << " x " << outputs);
      check(rows, inputs, outputs, gap);
    }
  });
}

template <class T>
class Arithmetic : public testing::Test {
 protected:
  static constexpr DType dtype = dtype_of<T>();
  Threads team;
  std::unique_ptr<Processor> cpu = cpu::make_processor(team);
};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Arithmetic, Floats);

TYPED_TEST(Arithmetic, Linear) {
  on_each_layout([&](Index rows, Index inputs, Index outputs, Index gap) {
    const Table<TypeParam> x(rows, inputs, gap), y(rows, outputs, gap);
    const Weights<TypeParam> w(inputs, outputs);
    if (rows > 2 && inputs > 0) x(1, 0) = NAN;
    for (const bool relu : {false, true}) {
      this->cpu->linear(this->dtype, x.matrix, w.layer, relu, y.matrix);
      EXPECT_TRUE(holds(y, 8 + inputs / 2.0, [&](Index i, Index j) {
        const double sum =
            w(inputs, j) + sum_over(inputs, [&](Index k) { return x(i, k) * w(k, j); });
        return relu && sum < 0 ? 0 : sum;
      }));
    }
  });
}

TYPED_TEST(Arithmetic, InputGradient) {
  on_each_layout([&](Index rows, Index inputs, Index outputs, Index gap) {
    const Table<TypeParam> dy(rows, outputs, gap), gate(rows, inputs, 1), dx(rows, inputs, gap);
    const Weights<TypeParam> w(inputs, outputs);
    if (rows > 2 && inputs > 0) dy(1, 0) = gate(2, 0) = NAN, gate(0, 0) = 0;
    for (const auto kind : {Gate::Kind::open, Gate::Kind::factor, Gate::Kind::positive}) {
      const bool add = kind == Gate::Kind::factor;
      const auto before = dx.values();
      this->cpu->input_gradient(this->dtype, dy.matrix, w.layer, {kind, gate.matrix}, add,
                                dx.matrix);
      EXPECT_TRUE(holds(dx, 8 + outputs / 2.0, [&](Index i, Index j) {
        double factor = kind == Gate::Kind::open ? 1 : gate(i, j);
        if (kind == Gate::Kind::positive && !std::isnan(factor)) factor = factor > 0 ? 1 : 0;
        return factor * sum_over(outputs, [&](Index k) { return dy(i, k) * w(j, k); }) +
               (add ? before[i * dx.matrix.stride + j] : 0);
      }));
    }
  });
}

TYPED_TEST(Arithmetic, WeightGradient) {
  on_each_layout([&](Index rows, Index inputs, Index outputs, Index gap) {
    const Table<TypeParam> x(rows, inputs, gap), dy(rows, outputs, gap);
    const Weights<TypeParam> dw(inputs, outputs);
    if (rows > 2 && inputs > 0) x(1, 0) = NAN;
    this->cpu->weight_gradient(this->dtype, x.matrix, dy.matrix, dw.layer);
    EXPECT_TRUE(holds(dw, 8 + rows / 2.0, [&](Index i, Index j) {
      if (j >= outputs) return 0.0;
      return sum_over(rows, [&](Index k) { return (i < inputs ? x(k, i) : 1) * dy(k, j); });
    }));
  });
}

/// The value and the slope.
std::pair<Exact, Exact> activated(Activation f, Exact x) {
  if (std::isnan(x)) return {x, x};
  const Exact sigmoid = 1 / (1 + std::exp(-x));
  const Exact normal = std::erfc(-x / std::numbers::sqrt2_v<Exact>) / 2;
  const Exact bell = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi_v<Exact>);
  const auto above = [&](Exact limit, Exact value, Exact slope) {
    return x > limit ? std::pair<Exact, Exact>(x, 1) : std::pair(value, slope);
  };
  const std::array<std::pair<Exact, Exact>, activation_names.size()> points{
      {{x, 1},
       above(0, 0, 0),
       above(0, x / 100, 0.01L),
       above(0, std::expm1(x), std::exp(x)),
       {x * normal, normal + x * bell},
       {x * sigmoid, sigmoid * (1 + x * (1 - sigmoid))},
       {std::tanh(x), 1 - std::tanh(x) * std::tanh(x)},
       {sigmoid, sigmoid * (1 - sigmoid)},
       above(20, std::log1p(std::exp(x)), sigmoid)}};
  return points.at(static_cast<std::size_t>(f));
}

TYPED_TEST(Arithmetic, ActivationsAndDropout) {
  on_each_target([&] {
    for (std::size_t number = 0; number < 3 * activation_names.size(); ++number) {
      const auto f = static_cast<Activation>(number / 3);
      const Dropout dropout{std::array{0.0, 0.3, 1.0}.at(number % 3), number};
      SCOPED_TRACE(activation_names.at(number / 3));
      const Table<TypeParam> y(7, 77), slope(7, 77, 5);
      for (Index i = 0; i < 7 * 77; ++i)
        y[i] *= std::array{1e-6, 1., 3., 8., 30., 1e3, 1e30}[i / 77];
      y[0] = 0, y[1] = NAN;
      const auto x = y.values();
      const auto gain = [&](Index i, Index j) {
        const bool stays = DropoutLots(dropout, i).lot(j) >= DropoutLots::threshold(dropout);
        return stays ? 1 / (1 - dropout.probability) : 0;
      };
      this->cpu->activate(this->dtype, f, dropout, y.matrix, slope.matrix);
      EXPECT_TRUE(holds(
          y, 4, [&](Index i, Index j) { return gain(i, j) * activated(f, x[i * 77 + j]).first; }));
      EXPECT_TRUE(holds(slope, 4, [&](Index i, Index j) {
        return gain(i, j) * activated(f, x[i * 77 + j]).second;
      }));
    }
  });
}

TEST(Dropout, DropsItsShareAndTreatsNeighboursIndependently) {
  const auto drops = [](std::uint64_t seed, Index i, Index j) {
    return DropoutLots({0.25, seed}, i).lot(j) < DropoutLots::threshold({0.25});
  };
  const auto share_with = [&](int seed, Index down, Index right) {
    return sum_over(1 << 18,
                    [&](Index k) {
                      return drops(0, k / 512, k % 512) &&
                             drops(seed, k / 512 + down, k % 512 + right);
                    }) /
           (1 << 18);
  };
  EXPECT_NEAR(share_with(0, 0, 0), 0.25, 0.004);
  for (const double both : {share_with(1, 0, 0), share_with(0, 1, 0), share_with(0, 0, 1)}) {
    EXPECT_NEAR(both, 0.0625, 0.002);
  }
}

TYPED_TEST(Arithmetic, SumsAndLosses) {
  on_each_target([&] {
    for (const Index size : {0, 1, 31, 1000, 40001}) {
      const Table<TypeParam> x(1, size), y(1, size), slope(1, size);
      if (size > 0) y[0] = x[0];
      const double slack = 8 * size * std::numeric_limits<TypeParam>::epsilon();
      EXPECT_NEAR(this->cpu->sum_of_squares(x.array()),
                  sum_over(size, [&](Index i) { return Exact{x[i]} * x[i]; }), 4e-15 * size);
      for (const auto kind : {Distance::Kind::mse, Distance::Kind::l1, Distance::Kind::huber}) {
        const auto loss = [&](Index i) -> std::pair<Exact, Exact> {
          const Exact e = x[i] - y[i];
          const Exact sign = e == 0 ? 0 : std::copysign(1, e);
          if (kind == Distance::Kind::mse) return {e * e, 2 * e};
          if (kind == Distance::Kind::l1) return {sign * e, sign};
          if (sign * e < 0.5) return {e * e / 2, e};
          return {0.5 * (sign * e - 0.25), 0.5 * sign};
        };
        EXPECT_NEAR(this->cpu->distance({kind, 0.5}, x.array(), y.array(), 3, slope.data()),
                    sum_over(size, [&](Index i) { return loss(i).first; }), 2 * slack);
        EXPECT_TRUE(holds(slope, 2, [&](Index, Index i) { return 3 * loss(i).second; }));
        if (size == 0) continue;
        slope[size - 1] = NAN;
        EXPECT_TRUE(std::isnan(this->cpu->distance({kind}, x.array(), slope.array(), 1, nullptr)));
      }
      const auto old = y.values();
      this->cpu->combine(2, x.array(), -3, y.array());
      this->cpu->multiply(x.data(), y.array());
      EXPECT_TRUE(holds(y, 4, [&](Index, Index i) { return (2 * x[i] - 3 * old[i]) * x[i]; }));
    }
  });
}

TYPED_TEST(Arithmetic, Adam) {
  on_each_target([&] {
    for (int variant = 0; variant < 8; ++variant) {
      const AdamStep s{0.5, 0.7, 0.8, 0.99, 1e-8, variant % 2 * 0.1, variant % 4 > 1, variant + 1};
      const Table<TypeParam> w(1, 531), g(1, 531), m(1, 531), v(1, 531), most(1, 531);
      for (Index i = 0; i < 531; ++i) {
        const auto size =
            static_cast<TypeParam>(s.weight_decay > 0 ? 1 : std::pow(10, i % 28 - 14));
        g[i] *= size, m[i] = g[i] / 3;
        v[i] = (1 + v[i] * v[i]) * size * size, most[i] = (1 + most[i] * most[i]) * size * size;
      }
      g[5] = NAN;
      const auto w0 = w.values(), m0 = m.values(), v0 = v.values(), most0 = most.values();
      this->cpu->adam(s, w.array(), g.data(), m.data(), v.data(),
                      variant > 3 ? most.data() : nullptr);
      const auto slope = [&](Index i) {
        return 0.5L * g[i] + (s.decoupled ? 0 : s.weight_decay * w0[i]);
      };
      const auto mean = [&](Index, Index i) { return 0.8L * m0[i] + 0.2L * slope(i); };
      const auto square = [&](Index, Index i) {
        return 0.99L * v0[i] + 0.01L * slope(i) * slope(i);
      };
      EXPECT_TRUE(holds(m, 4, mean));
      EXPECT_TRUE(holds(v, 4, square));
      EXPECT_TRUE(holds(w, 4, [&](Index, Index i) {
        const Exact used = variant > 3 ? std::max<Exact>(square(0, i), most0[i]) : square(0, i);
        return w0[i] * (s.decoupled ? 1 - 0.7L * s.weight_decay : 1) -
               0.7L * mean(0, i) / (1 - std::pow(0.8L, s.step)) /
                   (std::sqrt(used / (1 - std::pow(0.99L, s.step))) + 1e-8L);
      }));
    }
  });
}

TYPED_TEST(Arithmetic, AdamKeepsZerosDropsDenormalsAndSurvivesOverflow) {
#if !defined(__x86_64__)
  GTEST_SKIP() << "only x86 is slow with denormals";
#endif
  using Limits = std::numeric_limits<TypeParam>;
  using Values = std::vector<TypeParam>;
  on_each_target([&] {
    Values w{0, 1}, g{0, Limits::max() / 4}, m{Limits::min() / 2, 0}, v{0, 0};
    this->cpu->adam({1, 0.1, 0.9, 0.999, 0, 0, false, 1}, Array::of(w), g.data(), m.data(),
                    v.data(), nullptr);
    EXPECT_EQ(w, (Values{0, 1}));
    EXPECT_EQ(m[0], 0);
  });
}

TYPED_TEST(Arithmetic, Sgd) {
  on_each_target([&] {
    for (int variant = 0; variant < 5; ++variant) {
      const SgdStep s{0.5, 0.7, variant < 4 ? 0.9 : 0, 0.2, 0.1, variant % 2 == 1, variant > 1};
      const Table<TypeParam> w(1, 37), g(1, 37), v(1, 37);
      const auto w0 = w.values(), v0 = v.values();
      this->cpu->sgd(s, w.array(), g.data(), variant < 4 ? v.data() : nullptr);
      const auto slope = [&](Index i) { return 0.5L * g[i] + 0.1L * w0[i]; };
      const auto speed = [&](Index i) {
        return s.first ? slope(i) : 0.9L * v0[i] + 0.8L * slope(i);
      };
      EXPECT_TRUE(holds(v, 4, [&](Index, Index i) { return variant < 4 ? speed(i) : v0[i]; }));
      EXPECT_TRUE(holds(w, 4, [&](Index, Index i) {
        return w0[i] - 0.7L * (s.nesterov ? slope(i) + 0.9L * speed(i) : speed(i));
      }));
    }
  });
}

TYPED_TEST(Arithmetic, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const auto [rows, inputs, outputs, gap] : {Layout{500, 300, 290, 0}, {3, 900, 900, 0}}) {
    const Table<TypeParam> x(rows, inputs);
    const Weights<TypeParam> first(inputs, outputs);
    const auto step_with = [&, rows = rows, inputs = inputs, outputs = outputs](int threads) {
      this->team.size = threads;
      const Table<TypeParam> y(rows, outputs), dy(rows, outputs), dx(rows, inputs);
      const Weights<TypeParam> dw(inputs, outputs);
      auto w = first.values();
      std::vector<TypeParam> m(w.size()), v(w.size());
      Processor& cpu = *this->cpu;
      cpu.linear(this->dtype, x.matrix, first.layer, false, y.matrix);
      cpu.activate(this->dtype, Activation::tanh, {0.5, 1}, y.matrix, dy.matrix);
      cpu.input_gradient(this->dtype, dy.matrix, first.layer, {}, false, dx.matrix);
      cpu.weight_gradient(this->dtype, x.matrix, dy.matrix, dw.layer);
      cpu.adam({1, 0.1, 0.9, 0.99, 1e-8, 0, false, 1}, Array::of(w), dw.data(), m.data(), v.data(),
               nullptr);
      return std::tuple(w, dx.values(), cpu.sum_of_squares(dw.array()),
                        cpu.distance({}, y.array(), dy.array(), 1, nullptr));
    };
    EXPECT_TRUE(step_with(1) == step_with(3));
  }
  EXPECT_GE(this->team.calls, 10);
}

TYPED_TEST(Arithmetic, GivesASampleTheSameBitsInAnyBatch) {
  on_each_layout([&](Index rows, Index inputs, Index outputs, Index /*gap*/) {
    const Table<TypeParam> x(rows, inputs), y(rows, outputs), alone(rows, outputs);
    const Weights<TypeParam> w(inputs, outputs);
    this->cpu->linear(this->dtype, x.matrix, w.layer, false, y.matrix);
    for (Index i = 0; i < rows; ++i) {
      this->cpu->linear(this->dtype, {x.data() + i * inputs, 1, inputs, inputs}, w.layer, false,
                        {&alone(i, 0), 1, outputs, outputs});
    }
    EXPECT_TRUE(y.values() == alone.values());
  });
}

/// A row alone is too little for skipping its zeros, so it shows what a batch must give.
TYPED_TEST(Arithmetic, SkippingZerosChangesNoBit) {
  const auto check = [&](Index rows, Index inputs, Index outputs, TypeParam oddity) {
    const Table<TypeParam> x(rows, inputs, 3), dy(rows, outputs), gate(rows, inputs);
    const Table<TypeParam> y(rows, outputs, 1), dx(rows, inputs), alone(1, inputs + outputs);
    const Weights<TypeParam> w(inputs, outputs), dw(inputs, outputs), dw_alone(1, outputs);
    for (const auto* table : {&x, &dy}) {
      for (Index i = 0; i < table->array().count(); ++i) {
        if ((*table)[i] < 0.2) (*table)[i] = 0;
      }
    }
    x(1, 2) = dy(3, 4) = w(5, 6) = oddity;
    const auto same = [](const TypeParam* a, const TypeParam* b, Index count) {
      return std::equal(a, a + count, b,
                        [](auto u, auto v) { return u == v || (std::isnan(u) && std::isnan(v)); });
    };
    const auto row = [](const Table<TypeParam>& table, Index i) {
      return Matrix{&table(i, 0), 1, table.matrix.columns, table.matrix.stride};
    };
    Processor& cpu = *this->cpu;
    cpu.linear(this->dtype, x.matrix, w.layer, true, y.matrix);
    cpu.weight_gradient(this->dtype, x.matrix, dy.matrix, dw.layer);
    cpu.input_gradient(this->dtype, dy.matrix, w.layer, {Gate::Kind::positive, gate.matrix}, false,
                       dx.matrix);
    for (Index i = 0; i < rows; ++i) {
      cpu.linear(this->dtype, row(x, i), w.layer, true, {alone.data(), 1, outputs, outputs});
      ASSERT_TRUE(same(&y(i, 0), alone.data(), outputs)) << i;
    }
    for (Index i = 0; i < inputs; ++i) {
      cpu.weight_gradient(this->dtype, {&x(0, i), rows, 1, x.matrix.stride}, dy.matrix,
                          dw_alone.layer);
      ASSERT_TRUE(same(&dw(i, 0), dw_alone.data(), outputs)) << i;
    }
    // A few rows of this product are summed in another order.
    EXPECT_TRUE(holds(dx, 8 + outputs / 2.0, [&](Index i, Index j) {
      return (gate(i, j) > 0) * sum_over(outputs, [&](Index k) { return dy(i, k) * w(j, k); });
    }));
  };
  for (const auto oddity : std::array<TypeParam, 2>{0.5, NAN}) {
    on_each_target([&] {
      check(64, 64, 64, oddity);
      check(53, 301, 139, oddity);
      check(271, 70, 65, oddity);
    });
  }
}

TYPED_TEST(Arithmetic, UpdatesAlikeOnAllCpusWithFma) {
  const Table<TypeParam> g(1, 20011);
  const auto update = [&] {
    std::vector<TypeParam> w(20011), m(20011), v(20011);
    this->cpu->adam({1, 0.1, 0.9, 0.99, 1e-8, 0, false, 3}, Array::of(w), g.data(), m.data(),
                    v.data(), nullptr);
    return std::pair(w, this->cpu->sum_of_squares(g.array()));
  };
  const auto best = update();
  on_each_target([&] {
    if ((hwy::SupportedTargets() & (HWY_SCALAR | HWY_EMU128)) != 0) return;
    EXPECT_TRUE(update() == best);
  });
}

using Memory = Arithmetic<float>;

TEST_F(Memory, LeavesTheCallersFloatingPointModeAlone) {
  std::vector<float> x{0x1p-30F}, y{1};
  std::fesetround(FE_UPWARD);
  cpu->combine(1, Array::of(x), 1, Array::of(y));
  const volatile float tiny = 1e-30F;
  const volatile float denormal = tiny * 1e-10F;
  const volatile float above_one = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(y[0], 1);
  EXPECT_GT(denormal, 0);
  EXPECT_GT(above_one, 1);
}

TEST_F(Memory, IsAlignedAndZero) {
  for (const std::size_t bytes : {1, 1000, 3 << 20}) {
    const auto memory = cpu->allocate(bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.get()) % 64, 0);
    EXPECT_EQ(
        std::count(static_cast<char*>(memory.get()), static_cast<char*>(memory.get()) + bytes, 0),
        bytes);
  }
  EXPECT_THROW(cpu->allocate(std::size_t{1} << 60), Error);
}

TEST_F(Memory, ConvertsBetweenAllTypes) {
  const auto types = {DType::float32, DType::float64, DType::float16, DType::bfloat16,
                      DType::int32,   DType::int64,   DType::uint8,   DType::boolean};
  std::vector<double> given(700), room(700), back(700);
  for (std::size_t i = 0; i < 700; ++i) given[i] = static_cast<double>(i % 251);
  for (const DType first : types) {
    for (const DType second : types) {
      cpu->copy(Array::of(given), {room.data(), first, {}, {700}});
      cpu->copy({room.data(), first, {}, {700}}, {room.data(), second, {}, {700}});
      cpu->copy({room.data(), second, {}, {700}}, Array::of(back));
      const bool is_truth = first == DType::boolean || second == DType::boolean;
      for (int i = 0; i < 700; ++i) ASSERT_EQ(back[i], is_truth ? given[i] != 0 : given[i]);
    }
  }
  std::vector<double> wild{NAN, 1e30, -1e30, -2.7};
  std::vector<std::int32_t> whole(4);
  cpu->copy(Array::of(wild), Array::of(whole));
  EXPECT_EQ(whole, (std::vector<std::int32_t>{0, INT32_MAX, INT32_MIN, -2}));
  EXPECT_THROW(cpu->copy(Array::of(wild), {room.data(), DType::complex64, {}, {4}}), Error);
}

TEST_F(Memory, CopiesMatricesThatOverlap) {
  std::vector<float> values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  cpu->copy(dtype, {values.data(), 3, 2, 2}, {&values[1], 3, 2, 3});
  EXPECT_EQ(values, (std::vector<float>{0, 0, 1, 3, 2, 3, 6, 4, 5, 9}));
}

TEST_F(Memory, RescalesByChannel) {
  const std::vector<double> before{1, 2, 3}, factor{2, -1, 0.5}, after{0, 7, 9};
  for (const Index channels : {1, 3}) {
    for (const Index repeat : {1, 5, 300}) {
      const Affine map{std::span(before).first(channels), std::span(factor).first(channels),
                       std::span(after).first(channels), repeat};
      std::vector<float> values(1800);
      std::vector<double> wide(1800);
      std::iota(values.begin(), values.end(), 0);
      cpu->rescale(Array::of(values), map, Array::of(wide));
      cpu->rescale(Array::of(values), map, Array::of(values));
      for (int i = 0; i < 1800; ++i) {
        const Index c = i / repeat % channels;
        ASSERT_EQ(wide[i], (i - before[c]) * factor[c] + after[c]);
        ASSERT_EQ(values[i], wide[i]);
      }
    }
  }
}

}  // namespace
}  // namespace plait::learn
