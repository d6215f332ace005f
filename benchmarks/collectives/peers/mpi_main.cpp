#include "mpi_peer.hpp"

int main(int argc, char** argv) {
  return plait::bench::time_beside<plait::bench::MpiPeer>(argc, argv);
}
