#include "learn/log.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>
#include <sstream>
#include <thread>

#include "learn/config/yaml.hpp"
#include "learn/log/escape.hpp"

namespace plait::learn {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

constexpr const char* configuration = "model:\n  type: MLP  # small\n";

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::vector<std::string> lines_of(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// -1 if the last record is cut.
int count_records(const std::string& events) {
  int count = 0;
  std::size_t at = 0;
  for (std::uint64_t length = 0; at + sizeof length <= events.size(); ++count) {
    std::memcpy(&length, &events[at], sizeof length);
    at += length + 16;
  }
  return at == events.size() ? count : -1;
}

std::string flattened(const Yaml& node) {
  std::string text = fmt::format("{}<{}>(", static_cast<int>(node.kind), node.text);
  for (const auto& item : node.items) text += flattened(*item);
  return text + ')';
}

class Log : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "plait-log-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root = pattern;
    folder = root / "new" / "logs";
    setenv("PLAIT_LOGDIR", folder.c_str(), 1);
  }
  void TearDown() override { fs::remove_all(root); }

  [[nodiscard]] std::vector<std::string> lines() const {
    return lines_of(contents(folder / "plait.log"));
  }
  [[nodiscard]] std::string events(const std::string& name) const {
    return contents(*fs::directory_iterator(folder / "tensorboard" / name));
  }

  fs::path root;
  fs::path folder;
};

TEST(Print, WritesOneLineEach) {
  testing::internal::CaptureStdout();
  CaptureStderr();
  print_info("model: é, 100%");
  print_warning("a\nPLAIT::INFO: b\r\x1b[2J");
  print_error("\xff");
  EXPECT_EQ(GetCapturedStderr(),
            "PLAIT::WARN: a\\nPLAIT::INFO: b\\x0d\\x1b[2J\nPLAIT::ERROR: \\xff\n");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "PLAIT::INFO: model: é, 100%\n");
}

TEST(Escape, KeepsOnlyValidAndVisibleUtf8) {
  EXPECT_EQ(percent_encoded("é 損失 😀"), "é 損失 😀");
  EXPECT_EQ(
      percent_encoded("\xc0\x8a|\xed\xa0\x80|\xf4\x90\x80\x80|\xe2\x80\xa8|\xc2\x85|\xe6\x90"),
      "%C0%8A|%ED%A0%80|%F4%90%80%80|%E2%80%A8|%C2%85|%E6%90");
}

TEST_F(Log, AppendsLinesAtOnce) {
  MetricLog("net", configuration).add("net", "train_loss", 100, 0.1 + 0.2);
  MetricLog resumed("net", configuration);
  resumed.add("net", "train_loss", 100, std::numeric_limits<double>::quiet_NaN());
  resumed.add("a, step: 1\n", "5%: x", -1, -std::numeric_limits<double>::infinity());
  EXPECT_THAT(lines(),
              ElementsAre("PLAIT::WANDB: model: net, step: 100, train_loss: 0.30000000000000004",
                          "PLAIT::WANDB: model: net, step: 100, train_loss: nan",
                          "PLAIT::WANDB: model: a%2C step%3A 1%0A, step: -1, 5%25%3A x: -inf"));
}

TEST_F(Log, NamesStayInTheFolderAndApart) {
  const std::string long_name(400, '/');
  const std::set<std::string> names{
      "",  ".",     "..",        "../../up",      (root / "absolute").string(), "a/b",
      "%", "a%2Fb", "plait.log", long_name + "1", std::string("a\0b", 3),       long_name + "2"};
  CaptureStderr();
  for (const auto& name : names) MetricLog(name, configuration).add(name, "loss", 1, 1);
  EXPECT_EQ(GetCapturedStderr(), "");
  const auto count = [](const fs::path& place) {
    return static_cast<std::size_t>(std::distance(fs::directory_iterator(place), {}));
  };
  EXPECT_EQ(count(root), 1);
  EXPECT_EQ(count(root / "new"), 1);
  EXPECT_EQ(count(folder), names.size() + 2);
  EXPECT_EQ(count(folder / "tensorboard"), names.size());
  EXPECT_EQ(lines().size(), names.size());
}

TEST_F(Log, TheCopyOfAPlainConfigurationKeepsItsText) {
  const MetricLog log("12", configuration);
  EXPECT_EQ(contents(folder / "config_12.yaml"),
            std::string(configuration) + "identifier: \"12\"\n");
}

TEST_F(Log, TheCopyMeansTheSameInEveryStyle) {
  const std::string name = "no\" # [x";
  for (const std::string original : {
           "a: 1\nb: [2, 3]  # no newline",
           "\ufeffa: 1\r\nb:\r\n  - 2\r\n",
           R"({"a": {"b": "null", "c": null, "d": "x: y\n"}, "e": [1e-3, ""]})",
           "%YAML 1.2\n---\na: 1\n...\n",
           "---\na: 1\n---\n",
           "  a: 1\n  b:\n    c: 2\n",
           "a: |\n  text",
           "a: |+\n  text\n\n",
           "identifier: old\na: 1\n",
           "a: 1\n\"identifier\": {b: 2}\n",
           "{a: &base {b: 1}, c: {<<: *base, d: 2}}",
           "--- !!map\na: 1\n",
           "{}",
       }) {
    SCOPED_TRACE(original);
    const MetricLog log(name, original);
    const auto copy = parse_yaml(Source::file(folder / ("config_" + name + ".yaml")));
    const auto source = parse_yaml({original, "original"});
    Yaml expected{Yaml::Kind::map};
    for (std::size_t i = 0; i < source->items.size(); i += 2) {
      if (source->items[i]->text == "identifier") continue;
      expected.items.insert(expected.items.end(), {source->items[i], source->items[i + 1]});
    }
    for (const std::string& text : {std::string("identifier"), name}) {
      expected.items.push_back(std::make_shared<Yaml>(Yaml{Yaml::Kind::scalar, 1, text}));
    }
    EXPECT_EQ(flattened(*copy), flattened(expected));
  }
}

TEST_F(Log, KilledProcessesThatShareTheFolderLoseNothing) {
  constexpr int values = 1000;
  std::vector<pid_t> children;
  std::multiset<std::string> expected;
  for (const char* name : {"a", "a", "b"}) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() == 0) {
      MetricLog log(name, configuration);
      for (int step = 0; step < values; ++step) log.add(name, "loss", step, step);
      raise(SIGKILL);
    }
    for (int step = 0; step < values; ++step) {
      expected.insert(fmt::format("PLAIT::WANDB: model: {0}, step: {1}, loss: {1}", name, step));
    }
  }
  for (const pid_t child : children) waitpid(child, nullptr, 0);
  const auto found = lines();
  EXPECT_TRUE(std::multiset(found.begin(), found.end()) == expected);
  EXPECT_EQ(count_records(events("a")), values + 1);
  EXPECT_EQ(count_records(events("b")), values + 1);
}

TEST_F(Log, ThreadsShareALog) {
  MetricLog log("net", configuration);
  const auto write = [&] {
    for (int step = 0; step < 500; ++step) log.add("net", "loss", step, 1);
  };
  std::thread other(write);
  write();
  other.join();
  EXPECT_EQ(lines().size(), 1000);
  EXPECT_EQ(count_records(events("net")), 1001);
}

TEST_F(Log, AFullDiskWarnsOnceAndLoggingResumes) {
  MetricLog log("net", configuration);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{1001, before.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  CaptureStderr();
  setrlimit(RLIMIT_FSIZE, &full);
  for (int step = 0; step < 100; ++step) log.add("net", "loss", step, 0.5);
  setrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, handler);
  EXPECT_EQ(count_records(events("net")), -1);
  log.add("net", "loss", 100, 0.25);
  EXPECT_THAT(lines_of(GetCapturedStderr()),
              ElementsAre(AllOf(StartsWith("PLAIT::WARN: "), HasSubstr(folder.string()))));
  EXPECT_THAT(lines().back(), testing::EndsWith("PLAIT::WANDB: model: net, step: 100, loss: 0.25"));
  EXPECT_GT(count_records(events("net")), 20);
}

TEST_F(Log, AnUnusableFolderWarnsOnce) {
  std::ofstream(root / "new") << "a file";
  for (const std::string& place : {std::string(), folder.string()}) {
    setenv("PLAIT_LOGDIR", place.c_str(), 1);
    CaptureStderr();
    MetricLog log("net", configuration);
    log.add("net", "loss", 1, 1);
    log.add("net", "loss", 2, 1);
    EXPECT_THAT(lines_of(GetCapturedStderr()),
                ElementsAre(AllOf(StartsWith("PLAIT::WARN: "), HasSubstr("PLAIT_LOGDIR"))));
  }
}

TEST_F(Log, APipeInTheLogsPlaceStopsNeitherTheProgramNorTheEvents) {
  fs::create_directories(folder);
  ASSERT_EQ(mkfifo((folder / "plait.log").c_str(), 0600), 0);
  CaptureStderr();
  MetricLog("net", configuration).add("net", "loss", 1, 1);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("plait.log"));
  EXPECT_EQ(count_records(events("net")), 2);
}

}  // namespace
}  // namespace plait::learn
