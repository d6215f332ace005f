#include "plait/learn/model.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <optional>

#include "bindings/core/gil.hpp"
#include "bindings/core/learn/arguments.hpp"
#include "bindings/core/learn/bind.hpp"
#include "bindings/core/numpy.hpp"

namespace plait::bindings {
namespace {

using learn::Model;
using learn::Tensors;
using nb::literals::operator""_a;
using Path = const std::filesystem::path&;

class PythonModel {
 public:
  PythonModel(nb::handle config, std::string name, nb::handle comm, int cuda_index) {
    learn::Placement placement = placement_of(std::move(name), comm, cuda_index);
    learn::Runtime& runtime = learn_runtime();
    without_gil([&] { model_.emplace(source_from(config), std::move(placement), runtime); });
  }
  PythonModel(PythonModel&&) = delete;
  ~PythonModel() {
    without_gil([&] { model_.reset(); });
  }

  /// For a call that takes no arrays.
  template <class Body>
  auto run(const Body& body) {
    const Turn turn(turns_, arguments_);
    return without_gil([&] { return body(*model_); });
  }

  template <bool trains>
  double step(nb::handle inputs, nb::handle labels, nb::handle extra) {
    const Turn turn(turns_, arguments_);
    std::array<Tensors, 3> lists;
    try {
      lists = {turn->list(inputs, "the input"), turn->list(labels, "the label"),
               turn->list(extra, "the extra argument")};
    } catch (const std::exception&) {
      const auto reason = std::current_exception();
      without_gil([&] { trains ? model_->refuse_train(reason) : model_->refuse_validate(reason); });
    }
    return without_gil([&] {
      return trains ? model_->train(lists[0], lists[1], lists[2], turn->call())
                    : model_->validate(lists[0], lists[1], lists[2], turn->call());
    });
  }

  nb::object infer(nb::handle inputs, nb::handle out) {
    const Turn turn(turns_, arguments_);
    const Tensors given = turn->list(inputs, "the input");
    if (!out.is_none()) {
      const Tensors targets = turn->list(out, "out", Access::write);
      without_gil([&] { model_->infer(given, targets, turn->call()); });
      return nb::borrow(out);
    }
    const learn::Arrays results = without_gil([&] { return model_->predict(given, turn->call()); });
    if (results.size() == 1) return turn->copy(results[0]);
    nb::list arrays;
    for (const learn::Array& result : results) arrays.append(turn->copy(result));
    return nb::tuple(arrays);
  }

  nb::object input_gradients(nb::handle inputs, nb::handle weights) {
    const Turn turn(turns_, arguments_);
    const Tensors given = turn->list(inputs, "the input");
    const Tensors factors = turn->list(weights, "the weight");
    std::vector<TensorView> targets;
    nb::list arrays;
    for (const TensorView& input : given) {
      learn::Shape shape;
      for (const Axis& axis : input.axes()) shape.push_back(axis.extent);
      arrays.append(learn::is_float(input.dtype())
                        ? turn->empty(input.dtype(), shape, targets.emplace_back())
                        : nb::none());
    }
    without_gil([&] { model_->input_gradients(given, factors, targets, turn->call()); });
    const bool is_list = PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr());
    return is_list ? nb::object(nb::tuple(arrays)) : arrays[0];
  }

  nb::dict weights() {
    const Turn turn(turns_, arguments_);
    nb::dict named;
    for (const auto& [name, array] : model_->weights()) {
      TensorView view;
      named[name.c_str()] = turn->empty(array.dtype, array.shape, view);
      model_->read_weights(name, view);
    }
    return named;
  }

  void set_weights(nb::handle mapping) {
    const Turn turn(turns_, arguments_);
    const Tensors values = turn->list(nb::list(mapping.attr("values")()), "a weight");
    std::vector<std::pair<std::string, TensorView>> named;
    for (const nb::handle name : nb::list(mapping)) {
      named.emplace_back(nb::str(name).c_str(), values[named.size()]);
    }
    without_gil([&] { model_->write_weights(named, turn->call()); });
  }

 private:
  std::optional<Model> model_;
  Turns turns_;
  Arguments arguments_;
};

template <auto method>
void on_path(PythonModel& self, Path path) {
  self.run([&](Model& model) { (model.*method)(path); });
}

template <std::int64_t learn::Steps::* count>
std::int64_t steps(PythonModel& self) {
  return self.run([](Model& model) { return model.steps().*count; });
}

}  // namespace

void bind_model(nb::module_& module) {
  module.def(
      "resolve_configuration", [](nb::handle config) {
        const std::string text = learn::resolve(source_from(config)());
        return nb::bytes(text.data(), text.size());
      }, "config"_a);
  module.def("threads", &learn::threads, "The threads that one call of a learner may use.");
  module.def("set_threads", &learn::set_threads, "count"_a, "0 restores the default.");
  module.def(
      "set_seed", [](std::uint64_t seed) { learn::set_seed(seed, learn_runtime()); }, "seed"_a,
      "Fixes the first weights and the random numbers of all that is created afterwards.");

  nb::class_<PythonModel>(module, "Model")
      .def(nb::init<nb::handle, std::string, nb::handle, int>(), "config"_a, "name"_a,
           "comm"_a.none(), "cuda_index"_a)
      .def("train", &PythonModel::step<true>, "inputs"_a.none(), "labels"_a.none(),
           "extra"_a.none() = nb::none(), "One training step. Returns the loss over all ranks.")
      .def("validate", &PythonModel::step<false>, "inputs"_a.none(), "labels"_a.none(),
           "extra"_a.none() = nb::none(), "The loss over all ranks, in evaluation mode.")
      .def("infer", &PythonModel::infer, "inputs"_a.none(), "out"_a.none() = nb::none(),
           "The output, or a tuple of several, in evaluation mode.")
      .def("input_gradients", &PythonModel::input_gradients, "inputs"_a.none(),
           "weights"_a.none() = nb::none(),
           "The gradient of the sum of `weights` times outputs, with respect to each input.")
      .def("weights", &PythonModel::weights, "Copies of the parameters and buffers, by name.")
      .def("set_weights", &PythonModel::set_weights, "weights"_a, "Sets some or all of those.")
      .def_prop_rw(
          "learning_rate",
          [](PythonModel& self) { return self.run([](Model& m) { return m.learning_rate(); }); },
          [](PythonModel& self, double rate) { self.run([&](Model& m) { m.set_learning_rate(rate); }); },
          "The rate of the next update. A schedule goes on from a rate that is set.")
      .def_prop_ro("step_train", &steps<&learn::Steps::train>)
      .def_prop_ro("step_inference", &steps<&learn::Steps::inference>)
      .def("save_model", &on_path<&Model::save_model>, "file"_a)
      .def("load_model", &on_path<&Model::load_model>, "file"_a)
      .def("save_checkpoint", &on_path<&Model::save_checkpoint>, "folder"_a)
      .def("load_checkpoint", &on_path<&Model::load_checkpoint>, "folder"_a)
      .def(
          "log",
          [](PythonModel& self, const std::string& metric, std::int64_t step, double value) {
            self.run([&](Model& model) { model.log(metric, step, value); });
          },
          "metric"_a, "step"_a, "value"_a, "Adds a value to the log of metrics.");
}

}  // namespace plait::bindings
