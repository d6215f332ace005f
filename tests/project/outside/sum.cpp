#include <iostream>
#include <plait/plait.hpp>
#include <vector>

int main() try {
  const auto comm = plait::Communicator::from_environment();
  std::vector<double> values{1.5, 2.5};
  comm.allreduce(values);
  std::cout << plait::version() << ' ' << values[0] + values[1] << '\n';

  try {
    comm.broadcast(values, comm.size());
  } catch (const plait::Error&) {
    return 0;  // The library's exception type is recognized on this side too.
  }
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
