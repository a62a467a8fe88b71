#include "runtime/wording.h"

#include "test/support/catch.h"

namespace podloop::cri {

TEST_CASE("the kind of an exit is read from the runtime's words") {
  using enum ExitKind;
  struct Row {
    int code;
    const char* reason;
    const char* message;
    ExitKind want;
  };
  const std::vector<Row> rows = {
      {0, "Completed", "", kOrdinary},
      {255, "Error", "", kOrdinary},
      {1, "Error", "failed to create containerd task: context canceled", kOrdinary},
      {137, "OOMKilled", "", kOomKilled},
      {0, "OOMKilled", "", kOomKilled},
      {255, "Unknown", "", kCodeLost},
      {1, "Unknown", "", kOrdinary},
      {128, "StartError", "failed to create containerd task: exec: no such file or directory", kNeverBegan},
      {128, "StartError", "failed to wait for containerd task: ttrpc: closed", kNeverBegan},
      {128, "StartError", "failed to get container info: not found", kNeverBegan},
      {128, "StartError", "failed to create containerd task: context canceled", kCalledOff},
      {128, "StartError", "failed to wait for containerd task: context deadline exceeded", kCalledOff},
      {128, "StartError", "sandbox container \"abc\" is not running", kCalledOff},
      {128, "StartError", "failed to start containerd task \"abc\": context canceled", kStartFailed},
      {128, "StartError", "words of another runtime", kStartFailed},
      {128, "StartError", "", kStartFailed},
  };
  for (const Row& row : rows) {
    INFO(row.code << " " << row.reason << ": " << row.message);
    ContainerStatus status;
    status.exit_code = row.code;
    status.reason = row.reason;
    status.message = row.message;
    status.state = InstanceState::kExited;
    CHECK(ExitKindOf(status) == row.want);
    status.state = InstanceState::kRunning;
    CHECK(ExitKindOf(status) == kOrdinary);
  }
}

TEST_CASE("an exit that podloop amends is spelled as a runtime would") {
  Instance instance{.exit_code = 255, .exit_kind = ExitKind::kCodeLost, .reason = "Unknown"};
  SetExitCode(instance, 0);
  CHECK((instance.exit_code == 0 && instance.exit_kind == ExitKind::kOrdinary && instance.reason == "Completed"));
  SetExitCode(instance, 137);
  CHECK((instance.exit_code == 137 && instance.reason == "Error"));
  MarkOomKilled(instance);
  CHECK((instance.exit_code == 137 && instance.exit_kind == ExitKind::kOomKilled && instance.reason == "OOMKilled"));
}

TEST_CASE("a name conflict is recognised, with the holder if it is named") {
  const std::string id(64, 'e');
  const std::string taken = "name \"app_web_default_" + std::string(32, 'a') + "_0\" is reserved";
  struct Row {
    std::string message;
    bool conflict;
    std::string holder;
  };
  const Row rows[] = {
      {"error reserving ctr name k8s_app_web_0 for id " + id + ": name is reserved", true, ""},
      {"name \"" + std::string(64, 'b') + "_0\" is reserved for " + id, true, id},
      {taken + " for \"" + id + "\"", true, id},
      {taken + " for " + id, true, id},
      {taken + " for " + id + "0", true, ""},
      {taken, true, ""},
      {"no space left on device", false, ""},
      {"", false, ""},
  };
  for (const Row& row : rows) {
    INFO(row.message);
    CHECK(IsNameConflict(row.message) == row.conflict);
    CHECK(NameHolderIn(row.message) == row.holder);
  }
}

}  // namespace podloop::cri
