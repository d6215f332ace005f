#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

#include "bindings/core/gil.hpp"
#include "bindings/core/work.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::bindings {

/// `plait.Communicator`.
class PythonCommunicator {
 public:
  explicit PythonCommunicator(Communicator group) : group_(std::move(group)) {}
  PythonCommunicator(PythonCommunicator&&) = delete;

  ~PythonCommunicator() {
    without_gil([&] { group_.reset(); });
    return_loans();
  }

  const Communicator* operator->() const { return &*group_; }
  const Communicator& operator*() const { return *group_; }

 private:
  std::optional<Communicator> group_;
};

void bind_communicator(nb::module_& module);
void bind_collectives(nb::class_<PythonCommunicator>& type);
void bind_messages(nb::class_<PythonCommunicator>& type);

}  // namespace plait::bindings
