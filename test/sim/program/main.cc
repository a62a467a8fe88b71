#include <CLI/CLI.hpp>
#include <csignal>

#include "base/log.h"
#include "test/sim/apps/app_simulation.h"

namespace podloop {
namespace {

// Formatted ahead, since a crash skips the report.
std::array<char, 512> replay_line;

void ReportCrash(int number) {
  std::ignore = write(STDERR_FILENO, replay_line.data(), strlen(replay_line.data()));
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// False if one covers more than 1% of what it guards.
bool ReportExcuses(const ExcuseTallies& tallies) {
  // Among fewer checks the share is mostly chance.
  constexpr uint64_t kFewestChecks = 2000;
  bool narrow = true;
  for (const auto& [key, tally] : tallies) {
    const auto& [guarded, covered, needed] = tally;
    const bool wide = guarded >= kFewestChecks && covered * 100 > guarded;
    fmt::print("{:>15} | {}: covered {} of {} ({:.2f}%), needed by {}{}\n",
               kExcuseNames.at(static_cast<size_t>(key.first)), key.second, covered, guarded,
               100.0 * static_cast<double>(covered) / static_cast<double>(guarded), needed,
               wide ? "; that is too wide" : "");
    narrow &= !wide;
  }
  return narrow;
}

SimulationResult RunSeed(uint64_t seed, Simulation::Options options, bool apps) {
  return apps ? AppSimulation(seed, options).Run() : Simulation(seed, options).Run();
}

int RunSeeds(const char* program, uint64_t first, uint64_t count, Simulation::Options options, bool apps,
             uint64_t most_failures) {
  uint64_t passed = 0, failed = 0;
  ExcuseTallies excuses{};
  Simulation::Options quiet = options;
  quiet.verbose = false;
  for (uint64_t seed = first; seed < first + count && failed < most_failures; ++seed) {
    *fmt::format_to_n(replay_line.data(), replay_line.size() - 1,
                      "seed {0} failed; replay: {1} --first {0} --count 1 --trace{2}{3}{4}\n", seed, program,
                      options.drivers ? " --drivers" : "", options.crio ? " --crio" : "", apps ? " --apps" : "")
         .out = '\0';
    SimulationResult result = RunSeed(seed, options, apps);
    if (result.violation.empty() && seed % 64 == 0 && RunSeed(seed, quiet, apps).trace != result.trace) {
      result.violation = "the same seed gave another trace";
    }
    if (!result.violation.empty()) fmt::print("{}\n  {}", result.violation, replay_line.data());
    for (const auto& [key, tally] : result.excuses) excuses[key] += tally;
    ++(result.violation.empty() ? passed : failed);
  }
  const bool narrow = ReportExcuses(excuses);
  fmt::print("seeds: {} passed, {} failed\n", passed, failed);
  return failed == 0 && narrow ? 0 : 1;
}

}  // namespace
}  // namespace podloop

int main(int argc, char** argv) {
  uint64_t first = 1, count = 1000, most_failures = 10;
  podloop::Simulation::Options options;
  bool apps = false;
  CLI::App app("Runs podloop's core on a simulated clock under seeded faults. The same seed gives the same run.");
  app.add_option("--first", first, "The first seed")->capture_default_str();
  app.add_option("--count", count, "How many seeds")->capture_default_str();
  app.add_option("--max-failures", most_failures, "Stop after this many")->capture_default_str();
  app.add_flag("--drivers", options.drivers, "Add CSI drivers, device plugins and DRA drivers");
  app.add_flag("--apps", apps, "Release apps in place of manifests")->excludes("--drivers");
  app.add_flag("--crio", options.crio, "Give the runtime CRI-O's ways");
  app.add_flag("--trace", options.verbose, "Print all that happens");
  CLI11_PARSE(app, argc, argv);

  podloop::log::SetLevel(podloop::log::Level::kOff);
  setlinebuf(stdout);
  for (const int number : {SIGABRT, SIGSEGV, SIGILL, SIGTRAP}) std::signal(number, podloop::ReportCrash);
  return podloop::RunSeeds(argv[0], first, count, options, apps, most_failures);
}
