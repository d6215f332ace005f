// plait/bench/ranks/timing.py is this loop for calls made from Python. Keep the two alike.

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <new>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "gate.hpp"
#include "plait/shm/heap.hpp"
#include "plait_contender.hpp"
#include "workload.hpp"

namespace plait::bench {
namespace {

// A block is one contender's calls in a row. A round is one block of each contender.
constexpr Nanoseconds block_time = 2'000'000;
constexpr std::size_t most_calls = 25;
constexpr Nanoseconds longest_warm_up = 10'000'000;
constexpr Nanoseconds case_time = 20'000'000;
constexpr int fewest_rounds = 3;
constexpr int most_rounds = 15;

struct Options {
  std::filesystem::path folder;
  std::vector<int> cpus;
  int effort = 1;
  bool between_hosts = false;
  std::vector<Case> cases;
};

Options parse(std::span<char*> arguments) {
  if (arguments.size() < 6) throw std::invalid_argument("`plait bench` starts this program");
  Options options;
  options.folder = arguments[1];
  std::istringstream cpus(arguments[2]);
  for (std::string cpu; std::getline(cpus, cpu, ',');) options.cpus.push_back(std::stoi(cpu));
  options.effort = std::stoi(arguments[3]);
  options.between_hosts = std::string_view(arguments[4]) == "engine";
  for (const char* text : arguments.subspan(5)) options.cases.push_back(Case::parse(text));
  return options;
}

void pin_to(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof(set), &set) != 0) {
    throw std::system_error(errno, std::generic_category(), "sched_setaffinity");
  }
}

std::shared_ptr<void> allocate_plain(std::size_t bytes) {
  constexpr std::align_val_t alignment{64};
  return {operator new(bytes, alignment), [](void* data) { operator delete(data, alignment); }};
}

std::string json_list(const std::vector<Nanoseconds>& times) {
  std::string text = "[";
  for (const Nanoseconds time : times) text.append(std::to_string(time)).push_back(',');
  text.back() = ']';
  return text;
}

struct Entrant {
  std::string name;
  Contender* contender;
  const Buffers* buffers;
};

class Timer {
 public:
  Timer(Peer& peer, const Options& options)
      : peer_(peer),
        effort_(options.effort),
        between_hosts_(options.between_hosts),
        gate_(options.folder / "gate", peer, std::cmp_less(options.cpus.size(), peer.size())) {}

  /// Writes one line of JSON for each round.
  void time_case(const Case& what, std::vector<Entrant> entrants, std::ostream& lines) {
    const Nanoseconds end = gate_.close() + (case_time * effort_);
    for (int round = 0; round < most_rounds * effort_; ++round) {
      if (round >= fewest_rounds * effort_ && gate_.close() > end) break;
      lines << R"({"collective":")" << what.name << R"(","bytes":)" << what.bytes;
      std::vector<Nanoseconds> round_trips{round_trip()};
      const char* separator = R"(,"times":{)";
      for (const Entrant& entrant : entrants) {
        lines << std::exchange(separator, ",") << std::quoted(entrant.name) << ':'
              << json_list(time_block(what, entrant));
        round_trips.push_back(round_trip());
      }
      lines << R"(},"round_trips":)" << json_list(round_trips) << "}\n";
      std::ranges::rotate(entrants, entrants.begin() + 1);
    }
  }

 private:
  Nanoseconds round_trip() { return between_hosts_ ? 0 : gate_.round_trip(); }

  std::vector<Nanoseconds> time_block(const Case& what, const Entrant& entrant) {
    const Workload workload(what, *entrant.buffers, peer_.rank(), peer_.size());
    std::vector<Nanoseconds> times;
    times.reserve(most_calls);
    const Nanoseconds begin = gate_.close();
    for (bool first = true; times.size() < most_calls; first = false) {
      workload.fill(++salt_);
      const Nanoseconds start = gate_.open();
      entrant.contender->run(workload.call());
      const Nanoseconds end = gate_.close();
      if (first && end - begin < longest_warm_up) continue;
      times.push_back(end - start);
      if (end - begin > block_time) break;
    }
    if (!workload.correct(salt_)) {
      throw std::runtime_error("wrong result from " + entrant.name + " in " + what.name + " of " +
                               std::to_string(what.bytes) + " bytes");
    }
    return times;
  }

  Peer& peer_;
  int effort_;
  bool between_hosts_;
  Gate gate_;
  std::uint32_t salt_ = 0;
};

void time_all(Peer& peer, const Options& options) {
  pin_to(options.cpus.at(peer.rank() % options.cpus.size()));
  PlaitContender plait(peer, options.between_hosts);

  const std::size_t bytes = std::max(std::ranges::max(options.cases, {}, &Case::bytes).bytes,
                                     sizeof(float) * peer.size());
  const Buffers plain{.input = allocate_plain(bytes), .output = allocate_plain(bytes)};
  Buffers resident;
  std::vector<Entrant> entrants{{.name = "peer", .contender = &peer, .buffers = &plain},
                                {.name = "plait", .contender = &plait, .buffers = &plain}};
  if (!options.between_hosts) {
    resident = {.input = allocate_shared(bytes), .output = allocate_shared(bytes)};
    entrants.push_back({.name = "resident", .contender = &plait, .buffers = &resident});
  }

  Timer timer(peer, options);
  std::ostringstream lines;
  for (const Case& what : options.cases) timer.time_case(what, entrants, lines);
  if (peer.rank() == 0) {
    std::ofstream(options.folder / "rounds.jsonl") << lines.str();
    std::ofstream(options.folder / "version") << peer.version();
  }
}

}  // namespace

int time_collectives(Peer& peer, std::span<char*> arguments) {
  try {
    time_all(peer, parse(arguments));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "rank " << peer.rank() << ": " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

}  // namespace plait::bench
