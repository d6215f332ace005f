#pragma once

// Between a network's flat arrays and its tensors by name.

#include <string>

#include "learn/group.hpp"
#include "learn/network.hpp"
#include "learn/runtime.hpp"

namespace plait::learn {

/// A copy on the host.
Record to_host(Processor& processor, const Array& array);

/// The parameters' parts of `flat`, which is laid out like the network's weights.
Records split_parameters(Processor& processor, const Network& network, const Array& flat,
                         const std::string* only = nullptr);

/// The reverse, for those parameters that `tensors` has. `check_parameters` must have passed.
void join_parameters(Processor& processor, const Network& network, const Records& tensors,
                     const Array& flat);

/// Throws unless `tensors` has each parameter in its shape.
void check_parameters(const Network& network, const Records& tensors, const std::string& origin);

/// Parameters and untrained arrays, as in PyTorch's state dict.
Records read_tensors(Processor& processor, const Network& network,
                     const std::string* only = nullptr);

/// Their names, shapes and types, with null data.
std::vector<std::pair<std::string, Array>> list_tensors(const Network& network);

/// Between one of that list and a caller's array, whose shape they check.
void give_tensor(Runtime& runtime, Processor& processor, const Network& network,
                 const std::string& name, const TensorView& target);
Record take_tensor(Runtime& runtime, Processor& processor, const Network& network,
                   const std::string& name, const TensorView& values);

/// Throws unless `tensors` has exactly the network's names and shapes.
void check_tensors(const Network& network, const Records& tensors, const std::string& origin);

/// Sets those that `tensors` has.
void write_tensors(Processor& processor, Network& network, const Records& tensors);

/// Gives all ranks rank 0's weights, or throws on all if their networks differ in shape.
void share_tensors(const Group& group, Processor& processor, Network& network);

}  // namespace plait::learn
