#include "runtime/groups/placement.h"

#include <fmt/core.h>

#include "runtime/groups/group_marks.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

using enum GroupMember::State;
using enum Placement::Verb;
using Members = std::vector<GroupMember>;

Members Group(const std::string& name, size_t size, GroupMember::State state = kReady, const std::string& workload = "",
              const std::string& ns = "shop") {
  const bool exists = state == kReady || state == kLeaving;
  return Members(size, {{ns, workload, name}, state, SandboxId(exists ? "in-" + name : "")});
}

Members operator+(Members first, const Members& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Placement Joins(const std::string& group) { return {kJoin, group, SandboxId("in-" + group)}; }

TEST_CASE("a pod goes to the fullest group that will do") {
  struct Row {
    const char* why;
    Members members;
    Placement want;
    size_t behind = 0;
  };
  const Members busy = Group("a", kMostPodsInGroup - kMostStartsInShim - 3) + Group("a", kMostStartsInShim, kStarting);
  Members hanging = busy;
  hanging.back().overdue = true;
  Members hanging_founder = Group("b", 1, kStarting);
  hanging_founder.back().overdue = true;
  const Row row = GENERATE_COPY(values<Row>({
      {"the first begins one", {}, {}},
      {"the last seat", Group("a", kMostPodsInGroup - 1), Joins("a")},
      {"a full group", Group("a", kMostPodsInGroup), {}},
      {"those that come and go count",
       Group("a", kMostPodsInGroup - 3) + Group("a", 1, kWaiting) + Group("a", 1, kStarting) + Group("a", 1, kLeaving),
       {}},
      {"the fuller", Group("a", 2) + Group("b", 3), Joins("b")},
      {"another namespace", Group("a", 1, kReady, "", "bank"), {}},
      {"a replica is there", Group("a", 3) + Group("a", 1, kReady, "web") + Group("b", 1), Joins("b")},
      {"a replica is on its way", Group("a", 3) + Group("a", 1, kStarting, "web"), {}},
      {"another workload", Group("a", 1, kReady, "db"), Joins("a")},
      {"its shim is about to end", Group("a", 2, kLeaving), {}},
      {"its shim is being started", Group("a", 1, kStarting), {kWait, "a"}},
      {"its founder has failed", Group("a", 2, kWaiting), {}},
      {"no wait if there is a choice", Group("a", 1, kStarting) + Group("a", 2, kWaiting) + Group("b", 1), Joins("b")},
      {"an avoided group", Group("silent", 2), {}},
      {"a busy shim has room for all that come", busy, {kBusy}, 2},
      {"it has not", busy, {}, 3},
      {"another is idle", busy + Group("b", 1), Joins("b")},
      {"a start that hangs", hanging, Joins("a")},
      {"a busy shim is better than one that may never come up", busy + hanging_founder, {kBusy}},
      {"those that wait for a founder will start together",
       Group("a", 1, kStarting) + Group("a", kMostStartsInShim - 1, kWaiting),
       {kBusy}},
  }));
  INFO(row.why);
  CHECK(PlaceInGroup({"shop", "web", ""}, row.members, {"silent"}, row.behind) == row.want);
}

TEST_CASE("pods with no controller are no replicas of each other") {
  CHECK(PlaceInGroup({"shop", "", ""}, Group("a", 1), {}, 0) == Joins("a"));
}

TEST_CASE("only a pod that loses nothing by starting again shares a shim") {
  struct Row {
    const char* why;
    std::function<void(Pod&)> edit;
    bool want;
  };
  const auto with_init = [](std::optional<RestartPolicy> policy) {
    return [policy](Pod& pod) {
      Container init = pod.spec.containers.front();
      init.role = ContainerRole::kInit;
      init.restart_policy = policy;
      pod.spec.containers.insert(pod.spec.containers.begin(), init);
    };
  };
  const Row row = GENERATE_COPY(values<Row>({
      {"a server", [](Pod&) {}, true},
      {"with an init container", with_init(std::nullopt), true},
      {"with one that never restarts", with_init(RestartPolicy::kNever), false},
      {"Never", [](Pod& pod) { pod.spec.restart_policy = RestartPolicy::kNever; }, false},
      {"OnFailure", [](Pod& pod) { pod.spec.restart_policy = RestartPolicy::kOnFailure; }, false},
      {"a container's own policy", [](Pod& pod) { pod.spec.containers[0].restart_policy = RestartPolicy::kOnFailure; },
       false},
      {"a system class", [](Pod& pod) { pod.spec.priority_class = "system-cluster-critical"; }, false},
      {"a high priority", [](Pod& pod) { pod.spec.priority = 1'000'000'000; }, true},
      {"a runtime class", [](Pod& pod) { pod.spec.runtime_class = "kata"; }, false},
      {"opts out", [](Pod& pod) { pod.annotations["podloop.io/own-shim"] = "true"; }, false},
      {"does not opt out", [](Pod& pod) { pod.annotations["podloop.io/own-shim"] = "false"; }, true},
      {"untrusted", [](Pod& pod) { pod.annotations["io.kubernetes.cri.untrusted-workload"] = "true"; }, false},
  }));
  INFO(row.why);
  Pod pod = *PodFromYaml("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}");
  row.edit(pod);
  CHECK(MayShareShim(pod) == row.want);
}

TEST_CASE("a workload's key is the same in every version") {
  const auto key = [](const char* kind, const char* name, const char* hash = "none", bool controller = true) {
    Pod pod;
    pod.labels["pod-template-hash"] = hash;
    pod.metadata_json =
        fmt::format(R"("ownerReferences":[{{"kind":"{}","name":"{}","controller":{}}}])", kind, name, controller);
    return WorkloadKeyOf(pod);
  };
  CHECK(key("ReplicaSet", "web-1a", "1a") == key("ReplicaSet", "web-2b", "2b"));
  CHECK(key("ReplicaSet", "web-1a", "1a") != key("ReplicaSet", "db-1a", "1a"));
  CHECK(key("StatefulSet", "web") != key("DaemonSet", "web"));
  CHECK(key("StatefulSet", "web", "none", false).empty());
  CHECK(WorkloadKeyOf(Pod()).empty());
}

TEST_CASE("shims are shared only where the default handler names the annotation") {
  const auto shares = [](const char* chosen, const char* type, const char* annotations) {
    return SharesShims({.info = {{"config", fmt::format(R"({{"containerd":{{"defaultRuntimeName":"{}","runtimes":
        {{"runc":{{"runtimeType":"{}","PodAnnotations":{}}}}}}}}})",
                                                        chosen, type, annotations)}}});
  };
  const char* const group = R"(["a", "io.containerd.runc.v2.group"])";
  CHECK(shares("runc", "io.containerd.runc.v2", group));
  CHECK_FALSE(shares("runc", "io.containerd.runc.v2", "null"));
  CHECK_FALSE(shares("runc", "io.containerd.runc.v2", R"(["*"])"));
  CHECK_FALSE(shares("runc", "io.containerd.kata.v2", group));
  CHECK_FALSE(shares("kata", "io.containerd.runc.v2", group));
  CHECK_FALSE(SharesShims({}));
}

TEST_CASE("a seat is read back only from a sandbox of its namespace") {
  cri::SandboxStatus status{.metadata = {.ns = "shop"}};
  const std::string group = NewGroupName("shop", WallTime(), 1);
  MarkSeat({"shop", "web", group}, status.annotations);
  REQUIRE(SeatOf(status));
  CHECK(SeatOf(status)->group == group);
  CHECK(SeatOf(status)->workload == "web");
  status.metadata.ns = "sho";
  CHECK_FALSE(SeatOf(status));
}

}  // namespace
}  // namespace podloop
