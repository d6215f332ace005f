find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  array.cpp
  call.cpp
  codec.cpp
  collectives.cpp
  communicator.cpp
  dlpack.cpp
  learn/agent.cpp
  learn/arguments.cpp
  learn/model.cpp
  messages.cpp
  module.cpp
  numpy.cpp
  work.cpp)
target_link_libraries(_core PRIVATE plait plait_internal fmt::fmt Python::NumPy)
plait_install_extension(_core)
