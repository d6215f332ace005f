#include "core/settings.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "core/plugin.hpp"
#include "plait/core/error.hpp"

namespace plait {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Variable {
  Variable(const char* variable, const char* value) : name(variable) { setenv(name, value, 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { unsetenv(name); }

  const char* name;
};

TEST(Settings, AreReadFromTheEnvironment) {
  const Variable timeout("PLAIT_TIMEOUT", "2.5");
  const Variable single_copy("PLAIT_SINGLE_COPY", "Off");
  EXPECT_EQ(Settings::from_environment().timeout, Seconds(2.5));
  EXPECT_FALSE(Settings::from_environment().single_copy);
}

TEST(Settings, NameTheVariableThatMakesNoSense) {
  for (const char* value : {"soon", "10s", "0", "nan"}) {
    const Variable timeout("PLAIT_TIMEOUT", value);
    EXPECT_THAT(Settings::from_environment, ThrowsMessage<Error>(HasSubstr("PLAIT_TIMEOUT")));
  }
}

TEST(Settings, CanPrintWhereAnErrorCameFrom) {
  const Variable traces("PLAIT_STACK_TRACES", "1");
  testing::internal::CaptureStderr();
  EXPECT_THAT([] { plugin_symbol("absent", "x"); },
              ThrowsMessage<Error>(HasSubstr("no absent plug-in")));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("plait::Error::Error"));
}

}  // namespace
}  // namespace plait
