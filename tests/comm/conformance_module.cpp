// Lets test_conformance.py run the suite in real processes, over engines that only Python can make.

#include "comm/conformance.hpp"

namespace {

const plait::Communicator* under_test = nullptr;

TEST(Processes, Conform) { plait::conformance::run_all(*under_test); }

}  // namespace

/// Without a communicator, the ranks of the launcher. Returns 0 if all is well.
extern "C" int run_conformance(const plait::Communicator* given, const char* engine, int hosts) {
  const plait::Communicator comm = given ? *given : plait::Communicator::from_environment();
  if (comm.engine() != engine || std::ranges::max(comm.hosts()) + 1 != hosts) return 2;
  under_test = &comm;
  testing::InitGoogleTest();
  return RUN_ALL_TESTS();
}
