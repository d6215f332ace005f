#pragma once

// What the Python classes for `Model` and `Agent` have in common.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <utility>

#include "bindings/core/gil.hpp"
#include "bindings/core/learn/arguments.hpp"

namespace plait::bindings {

template <class Learner>
class PythonLearner {
 public:
  PythonLearner(nb::handle config, std::string name, nb::handle comm, int cuda_index) {
    learn::Placement placement = placement_of(std::move(name), comm, cuda_index);
    learn::Runtime& runtime = learn_runtime();
    without_gil([&] { learner_.emplace(source_from(config), std::move(placement), runtime); });
  }
  PythonLearner(PythonLearner&&) = delete;
  ~PythonLearner() {
    without_gil([&] { learner_.reset(); });
  }

  /// For a call that takes no arrays.
  template <class Body, class... Values>
  auto run(const Body& body, const Values&... values) {
    const Turn turn(turns_, arguments_);
    return without_gil([&] { return std::invoke(body, *learner_, values...); });
  }

  /// Binds the class `Self`, which derives from this one, with the methods that both have.
  template <class Self>
  static nb::class_<Self> bind(nb::module_& module, const char* name, const char* model_path) {
    using nb::literals::operator""_a;
    const auto on_path = [](auto method) {
      return [=](Self& self, const std::filesystem::path& path) { self.run(method, path); };
    };
    return nb::class_<Self>(module, name)
        .def(nb::init<nb::handle, std::string, nb::handle, int>(), "config"_a, "name"_a,
             "comm"_a.none(), "cuda_index"_a)
        .def(
            "weights", [](Self& self) { return self.weights(); },
            "Copies of the parameters and buffers, by name.")
        .def(
            "set_weights", [](Self& self, nb::handle named) { self.set_weights(named); },
            "weights"_a, "Sets some or all of those.")
        .def("load_model", on_path(&Learner::load_model), nb::arg(model_path))
        .def("save_checkpoint", on_path(&Learner::save_checkpoint), "folder"_a)
        .def("load_checkpoint", on_path(&Learner::load_checkpoint), "folder"_a)
        .def(
            "log",
            [](Self& self, const std::string& metric, std::int64_t step, double value) {
              self.run(&Learner::log, metric, step, value);
            },
            "metric"_a, "step"_a, "value"_a, "Adds a value to the log of metrics.");
  }

 protected:
  std::optional<Learner> learner_;
  Turns turns_;
  Arguments arguments_;

 private:
  nb::dict weights() {
    const Turn turn(turns_, arguments_);
    nb::dict named;
    for (const auto& [name, array] : learner_->weights()) {
      TensorView view;
      named[name.c_str()] = turn->empty(array.dtype, array.shape, view);
      learner_->read_weights(name, view);
    }
    return named;
  }

  void set_weights(nb::handle mapping) {
    const Turn turn(turns_, arguments_);
    const learn::Tensors values = turn->list(nb::list(mapping.attr("values")()), "a weight");
    std::vector<std::pair<std::string, TensorView>> named;
    for (const nb::handle name : nb::list(mapping)) {
      named.emplace_back(nb::str(name).c_str(), values[named.size()]);
    }
    without_gil([&] { learner_->write_weights(named, turn->call()); });
  }
};

}  // namespace plait::bindings
