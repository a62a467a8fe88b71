// Edits that wait for room at the same time.

#include "test/agent/releases/node_rig.h"

namespace podloop {
namespace {

TillPod OnPort(const std::string& name, int port, std::string spec = "") {
  return {.command = fmt::format("{}{}", name, port),
          .container = fmt::format("ports: [{{containerPort: 80, hostPort: {}}}]", port),
          .spec = std::move(spec),
          .name = name};
}

TillPod Asking(const std::string& name, int cpus, int gibibytes) {
  return {.command = fmt::format("{}{}{}", name, cpus, gibibytes),
          .container = fmt::format("resources: {{requests: {{cpu: {}, memory: {}Gi}}}}", cpus, gibibytes),
          .name = name};
}

TEST_CASE_METHOD(ReleaseNode, "edits that need each other's room go ahead together, and none is refused") {
  struct Row {
    const char* why;
    std::vector<TillPod> before;
    std::vector<TillPod> after;
  };
  const Row row = GENERATE(values<Row>({
      {"a swap", {OnPort("a", 1), OnPort("b", 2)}, {OnPort("a", 2), OnPort("b", 1)}},
      {"a ring", {OnPort("a", 1), OnPort("b", 2), OnPort("c", 3)}, {OnPort("a", 2), OnPort("b", 3), OnPort("c", 1)}},
      {"a chain", {OnPort("a", 1), OnPort("b", 2)}, {OnPort("a", 2), OnPort("b", 3)}},
      {"a removal", {OnPort("a", 1), OnPort("b", 2)}, {OnPort("a", 2)}},
      {"CPUs for memory", {Asking("a", 3, 1), Asking("b", 1, 7)}, {Asking("a", 1, 7), Asking("b", 3, 1)}},
  }));
  const bool while_down = GENERATE(false, true);
  CAPTURE(row.why, while_down);
  stop_delay = 3s;
  Write(row.before);
  Starts();
  if (while_down) Halt();
  Write(row.after, 0s);
  if (while_down) Boot();
  loop.RunFor(10s);
  const std::string starts = Starts();
  CHECK(Words(starts).size() == row.after.size());
  for (const TillPod& pod : row.after) {
    CHECK_THAT(starts, Contains(pod.command));
    CHECK(IsReady(pod.name));
  }
  CHECK(events["NodePorts"] + events["OutOfcpu"] + events["OutOfmemory"] == 0);
}

TEST_CASE_METHOD(ReleaseNode, "a swap waits until both edits can start, and a pod that was refused does not cut in") {
  Write({OnPort("a", 1), OnPort("b", 2)});
  Write({OnPort("a", 2), OnPort("b", 1, "hostname: blocked"), OnPort("c", 1)}, 1h);
  CHECK(Words(Starts()).size() == 2);
  CHECK(Name(Report("a").waits_for) == "NodePorts");
  CHECK(Name(Report("b").waits_for) == "FailedMount");
  Write({OnPort("a", 2), OnPort("b", 1), OnPort("c", 1)});
  CHECK(IsReady("a"));
  CHECK(IsReady("b"));
  CHECK(!IsReady("c"));
}

TEST_CASE_METHOD(ReleaseNode, "of two edits that want the same room, one waits and its old pod runs on") {
  const bool ports = GENERATE(true, false);
  Write({OnPort("a", 1), OnPort("b", 2)});
  Starts();
  Write(ports ? std::vector{OnPort("a", 3), OnPort("b", 3)} : std::vector{Asking("a", 3, 1), Asking("b", 3, 1)}, 1h);
  CHECK(Words(Starts()).size() == 1);
  CHECK(IsReady("a"));
  CHECK(IsReady("b"));
  CHECK((Report("a").state == ReleaseState::kWaiting) != (Report("b").state == ReleaseState::kWaiting));
}

TEST_CASE_METHOD(ReleaseNode, "an edit made while the agent was down does not take the port of a pod that stays") {
  Write({OnPort("a", 1), OnPort("b", 2)});
  Starts();
  Halt();
  Write({OnPort("a", 2), GENERATE(OnPort("b", 2), OnPort("b", 3, "hostname: blocked"))});
  Boot();
  loop.RunFor(1h);
  CHECK(Starts().empty());
  CHECK(Name(Report("a").waits_for) == "NodePorts");
}

}  // namespace
}  // namespace podloop
