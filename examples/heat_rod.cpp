// Heat spreads along a rod whose ends are held at 0 and 100 degrees. Each rank has a stretch of it,
// swaps edge cells with its neighbours, and stops when no cell on any rank changes any more.
//
//   c++ heat_rod.cpp $(plait flags cxx) -o heat_rod && mpirun -n 2 ./heat_rod

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <plait/plait.hpp>
#include <vector>

namespace {

/// The first and last element of `rod` mirror the neighbours' cells, or are the fixed ends.
void swap_edges(const plait::Communicator& comm, std::vector<double>& rod) {
  std::vector<plait::Work> pending;
  const auto swap = [&](int neighbour, std::size_t edge, std::size_t mirror) {
    pending.push_back(comm.irecv({&rod[mirror], 1}, neighbour));
    pending.push_back(comm.isend({&rod[edge], 1}, neighbour));
  };
  if (comm.rank() > 0) swap(comm.rank() - 1, 1, 0);
  if (comm.rank() + 1 < comm.size()) swap(comm.rank() + 1, rod.size() - 2, rod.size() - 1);
  for (const plait::Work& work : pending) work.wait();
}

/// Returns the largest change.
double relax(std::vector<double>& rod) {
  const std::vector<double> before = rod;
  double change = 0;
  for (std::size_t i = 1; i + 1 < rod.size(); ++i) {
    rod[i] = (before[i - 1] + before[i + 1]) / 2;
    change = std::max(change, std::abs(rod[i] - before[i]));
  }
  return change;
}

}  // namespace

int main() try {
  const auto comm = plait::Communicator::from_environment();
  constexpr std::size_t cells = 3;
  std::vector<double> rod(cells + 2);
  if (comm.rank() + 1 == comm.size()) rod.back() = 100;

  for (double change = 1; change > 1e-6;) {
    swap_edges(comm, rod);
    change = relax(rod);
    comm.allreduce({&change, 1}, plait::Op::max);
  }

  std::vector<double> whole(cells * comm.size());
  comm.gather({&rod[1], cells}, whole, 0);
  if (comm.rank() == 0) {
    std::cout << "degrees:" << std::fixed << std::setprecision(1);
    for (const double degrees : whole) std::cout << ' ' << degrees;
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
