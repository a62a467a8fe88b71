#pragma once

#include "test/sim/apps/node/app_node.h"
#include "test/support/catch.h"

namespace podloop {

// Keeps what the processes did, for a test to compare.
class AppsRig : public AppNode {
 public:
  using State = AppReport::State;
  using Outcome = AppRevision::Outcome;

  AppsRig() {
    on_change = [this](const FakeChange& change) {
      const bool started = change.kind == FakeChange::Kind::kStarted;
      if (change.container == nullptr || (!started && change.kind != FakeChange::Kind::kStopAsked)) return;
      steps_.push_back((started ? "+" : "-") + processes.at(change.container->id).Version());
    };
    Restart(0s);
  }

  void Release(const Chart& chart, Duration then = 30s, const std::string& app = "shop") {
    Write(app, chart);
    loop.RunFor(then);
  }
  void Restart(Duration then = 30s) {
    Halt();
    Boot();
    ReadFolder();
    loop.RunFor(then);
  }
  void Tear(std::string_view prefix) {
    for (auto& [path, bytes] : disk->files) {
      if (path.starts_with(prefix)) bytes.resize(bytes.size() / 2);
    }
  }

  // The starts and stops since the last call, such as "+web:2 -web:1".
  std::string Steps() { return Join(std::exchange(steps_, {}), " "); }
  std::string Running() const {
    std::multiset<std::string> versions;
    for (const FakeContainer* container : Alive()) versions.insert(processes.at(container->id).Version());
    return Join({versions.begin(), versions.end()}, " ");
  }
  AppReport Report(const std::string& app = "shop") const { return live->apps.Report(app).value(); }

 private:
  std::vector<std::string> steps_;
};

inline Part Web(int mark, std::string command = "serve") { return {.command = std::move(command), .mark = mark}; }
inline Part Db() { return {.kind = WorkloadKind::kStatefulSet, .name = "db"}; }
inline Part Work(std::string hook = "") {
  return {.kind = WorkloadKind::kJob, .name = "job", .command = "work", .hook = std::move(hook)};
}

}  // namespace podloop
