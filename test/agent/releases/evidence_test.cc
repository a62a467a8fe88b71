#include "test/agent/releases/rig.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(ReleaseRig, "evidence outlasts edits, crash loops and power cuts, within its budget") {
  const auto keep = [&](const std::string& id) {
    loop.Await(agent->releases.Keep(file, {.id = ContainerId(id), .name = "app", .exit_code = 3}));
  };
  const auto kept = [&] {
    std::vector<std::string> ids;
    for (const ExitEvidence& evidence : loop.Await(agent->releases.LoadEvidence(kName))) {
      CHECK(evidence.log == "last words of " + evidence.id.value);
      ids.push_back(fmt::format("{}:{}", evidence.revision, evidence.id.value));
    }
    return Join(ids, " ");
  };
  Write({});
  keep("old");
  Write({"v2"});
  for (const char* id : {"a", "b", "c", "d", "d"}) keep(id);
  loop.RunFor(1s);
  PowerCut();
  keep("d");
  CHECK(kept() == "2:d 2:c 2:b 1:old");
  agent = std::make_unique<Agent>(*this, 2 * 4096);
  CHECK(kept() == "2:d 2:c");
}

TEST_CASE_METHOD(ReleaseRig, "evidence comes newest first, in whatever order it was kept") {
  Write({});
  for (const auto& [attempt, second] : {std::pair(1, 2), std::pair(0, 1), std::pair(0, 3)}) {
    const Instance instance{
        .id = ContainerId(std::to_string(second)), .attempt = attempt, .finished_at = WallTime(Seconds(second))};
    loop.Await(agent->releases.Keep(file, instance));
  }
  std::string order;
  for (const ExitEvidence& evidence : loop.Await(agent->releases.LoadEvidence(kName))) order += evidence.id.value;
  CHECK(order == "321");
}

}  // namespace
}  // namespace podloop
