#pragma once

// What `plait.learn.Model` and `Agent` share. Everything here needs the GIL.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "bindings/core/array.hpp"
#include "plait/learn/setup.hpp"

namespace plait::bindings {

/// Loads libplait_torch the first time.
learn::Runtime& learn_runtime();

/// `config` is a function that returns the bytes of a configuration, or its path as a str.
learn::ReadSource source_from(nb::handle config);
learn::Placement placement_of(std::string name, nb::handle comm, int cuda_index);

/// Gives one thread at a time an object whose calls release the GIL.
class Turns {
 public:
  void lock();
  void unlock();

 private:
  std::recursive_mutex mutex_;
  bool taken_ = false;
};

/// The arrays of one call, which it keeps alive.
class Arguments {
 public:
  static constexpr std::size_t max_lists = 6;

  /// `value` is an array, a list or tuple of them, or None for no array.
  learn::Tensors list(nb::handle value, const char* name, Access access = Access::read);

  /// `value` is an array, a number, or numbers in nested lists.
  TensorView numbers(nb::handle value, const char* name);

  [[nodiscard]] const learn::Call& call() const { return call_; }

  /// A new array of the library and device of the call's first.
  [[nodiscard]] nb::object empty(DType dtype, const learn::Shape& shape, TensorView& view);
  [[nodiscard]] nb::object copy(const learn::Array& result);

  /// Forgets the arrays, and keeps the memory for the next call.
  void clear();

 private:
  TensorView borrow(nb::handle value, const char* name, Access access);

  std::vector<Array> arrays_;
  std::array<std::vector<TensorView>, max_lists> lists_;
  std::array<double, max_lists> scalars_{};
  std::size_t used_ = 0;
  nb::object first_;
  learn::Call call_;
};

/// A turn, with the arguments that go with it.
class Turn {
 public:
  Turn(Turns& turns, Arguments& arguments) : lock_(turns), arguments_(arguments) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { arguments_.clear(); }

  Arguments* operator->() const { return &arguments_; }

 private:
  std::scoped_lock<Turns> lock_;
  Arguments& arguments_;
};

}  // namespace plait::bindings
