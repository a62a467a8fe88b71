// The ConfigMaps and Secrets that revisions keep.

#include "test/agent/releases/node_rig.h"

namespace podloop {
namespace {

constexpr const char* kMountsData = "volumeMounts: [{name: data, mountPath: /data}]";
constexpr const char* kSecretVolume = "volumes: [{name: data, secret: {secretName: key}}]";

TEST_CASE_METHOD(ReleaseNode, "a revert or a rollback starts with the data that the revision was Ready with") {
  struct Use {
    DataKind kind;
    std::string container;
    std::string spec;
  };
  const Use use = GENERATE(values<Use>({
      {kConfigMap, UsesEnv(kConfigMap, "key"), ""},
      {kSecret, "env: [{name: A, valueFrom: {secretKeyRef: {name: key, key: a}}}]", ""},
      {kSecret, kMountsData, kSecretVolume},
      {kConfigMap, kMountsData, "volumes: [{name: data, projected: {sources: [{configMap: {name: key}}]}}]"},
      {kSecret, "", "imagePullSecrets: [{name: key}]"},
  }));
  const bool dropped = GENERATE(true, false);
  const bool by_hand = GENERATE(true, false);
  const Duration lead = GENERATE(as<Duration>(), -2s, 0s, 1s);
  CAPTURE(use.container, use.spec, dropped, by_hand, ToSeconds(lead));
  Set(use.kind, "key", "old");
  Release({"one", use.container, use.spec});
  const auto change = [&] { Set(use.kind, "key", dropped ? std::nullopt : std::optional("new")); };
  if (lead <= 0s) change();
  if (lead < 0s) loop.RunFor(-lead);
  const std::string command = by_hand ? "two" : "bad";
  Release(dropped ? TillPod{command} : TillPod{command, use.container, use.spec}, std::max<Duration>(lead, 0s));
  if (lead > 0s) change();
  loop.RunFor(10s);
  PowerCut(20s);
  Starts();
  if (by_hand) CHECK(*loop.Await(releases->Rollback("default/till")) == 1);
  loop.RunFor(2min);
  CHECK(Starts() == "one:old");
  PowerCut(1h);
  CHECK(Starts() == "one:old");
  CHECK(Reads(use.kind, "key") == "old");
  CHECK(IsReady());
}

TEST_CASE_METHOD(ReleaseNode, "a Secret that goes while the pod's file is being written belongs to that edit") {
  Set(kSecret, "key", "old");
  Release({"one", UsesEnv(kSecret, "key")});
  being_written = true;
  Set(kSecret, "key", std::nullopt);
  loop.RunFor(30s);
  if (GENERATE(true, false)) {
    being_written = false;
    Release({"bad"}, 2min);
    CHECK(Starts() == "one:old bad one:old");
  } else {
    loop.RunFor(40s);
    CHECK_FALSE(DiskHoldsSecret("old"));
  }
}

TEST_CASE_METHOD(ReleaseNode, "an edit that waits does not undo a rotation from long before") {
  Set(kSecret, "key", "may");
  const std::string both = fmt::format("{}, {}", kMountsData, UsesEnv(kSecret, "key"));
  Release({"one", both, kSecretVolume});
  Set(kSecret, "key", "june");
  loop.RunFor(1h);
  Release({"two", both, std::string(kSecretVolume) + ", hostname: blocked"});
  CHECK(Reads(kSecret, "key") == "june");
}

TEST_CASE_METHOD(ReleaseNode, "the back-off after an eviction counts against a trial") {
  Release({"one"});
  Release({"bad"});
  loop.Await(agent->core.Evict(Report().running->uid, {Reason::kEvicted, "Too much. "}, 1s, 5min));
  loop.RunFor(1min);
  CHECK(Starts() == "one bad one");
}

TEST_CASE_METHOD(ReleaseNode, "an optional object that came with a bad release goes with it") {
  const std::string optional = "envFrom: [{configMapRef: {name: extra, optional: true}}]";
  Release({"one", optional});
  Set(kConfigMap, "extra", "bad");
  Release({"two", optional}, 2min);
  CHECK(Starts() == "one:absent two:bad one:absent");
}

TEST_CASE_METHOD(ReleaseNode,
                 "while an edit waits, the old revision has its own data and follows what is not the edit's") {
  Set(kConfigMap, "conf", "old");
  Set(kSecret, "key", "may");
  const std::string both = fmt::format("{}, {}", kMountsData, UsesEnv(kConfigMap, "conf"));
  Release({"one", both, kSecretVolume});
  Set(kConfigMap, "conf", "new");
  Release({"two", both, std::string(kSecretVolume) + ", hostname: blocked"}, 0s);
  CHECK(Reads(kConfigMap, "conf") == "old");
  loop.RunFor(1h);
  Set(kSecret, "key", "june");
  loop.RunFor(1h);
  PowerCut();
  CHECK(Starts() == "one:old:may one:old:june");
  Release({"one", both, kSecretVolume});
  CHECK(Reads(kConfigMap, "conf") == "new");
}

TEST_CASE_METHOD(ReleaseNode, "an edit waits if it needs an object that it drops") {
  Set(kConfigMap, "conf", "old");
  Release({"one", UsesEnv(kConfigMap, "conf")});
  leaving = {"conf"};
  Release({"two", UsesEnv(kConfigMap, "conf")}, 1s);
  Set(kConfigMap, "conf", std::nullopt);
  loop.RunFor(1min);
  CHECK(Starts() == "one:old");
  CHECK(Name(Report().waits_for) == "CreateContainerConfigError");
}

TEST_CASE_METHOD(ReleaseNode, "data that changes under a running revision counts once the pod has been Ready with it") {
  struct Row {
    const char* why;
    bool in_volume;
    Duration stays;
    bool restarts;
    const char* back;
  };
  const Row row = GENERATE(values<Row>({
      {"a variable that no container has read", false, 1h, false, "one:may"},
      {"a variable that a new container has read", false, 10s, true, "one:june"},
      {"a file that has just changed", true, 10s, false, "one:may"},
      {"a file that has stood for a while", true, 2min, false, "one:june"},
  }));
  INFO(row.why);
  Set(kSecret, "key", "may");
  Release(row.in_volume ? TillPod{"one", kMountsData, kSecretVolume} : TillPod{"one", UsesEnv(kSecret, "key")});
  Set(kSecret, "key", "june");
  loop.RunFor(row.stays);
  CHECK(Reads(kSecret, "key") == "june");
  if (row.restarts) PowerCut();
  Release({"bad"});
  Starts();
  loop.RunFor(2min);
  CHECK(Starts() == row.back);
  CHECK(DiskHoldsSecret("may") == (row.back == std::string("one:may")));
}

TEST_CASE_METHOD(ReleaseNode, "a Secret that is removed by itself goes from every revision") {
  const bool still_used = GENERATE(true, false);
  const bool while_down = GENERATE(true, false);
  Set(kSecret, "key", "hunter2");
  Release({"one", UsesEnv(kSecret, "key")});
  Release({"two", still_used ? UsesEnv(kSecret, "key") : ""});
  REQUIRE(DiskHoldsSecret("hunter2"));
  if (while_down) Halt();
  Set(kSecret, "key", std::nullopt);
  if (while_down) Boot();
  loop.RunFor(6s);
  CHECK(!DiskHoldsSecret("hunter2"));
  const auto rolled = loop.Await(releases->Rollback("default/till"));
  REQUIRE(rolled.Is(Code::kInvalid));
  CHECK_THAT(rolled.error().message, Contains("secret \"key\" not found"));
  CHECK(IsReady());
}

TEST_CASE_METHOD(ReleaseNode, "a Secret that an edit has dropped stays only while its revision could run again") {
  Set(kSecret, "key", "hunter2");
  Release({"one", UsesEnv(kSecret, "key")});
  Set(kSecret, "key", std::nullopt);
  Release({"two"}, 1h);
  REQUIRE(DiskHoldsSecret("hunter2"));
  Halt();
  const auto copy = disk->files.lower_bound("kept-data/");
  copy->second.resize(copy->second.size() - 2);
  Boot();
  loop.RunFor(1min);
  GENERATE(true, false) ? Release({"three"}) : Write({});
  CHECK(!DiskHoldsSecret("hunter2"));
}

TEST_CASE_METHOD(ReleaseNode, "pods share the stored copy of an object, and a node at rest writes none") {
  Set(kSecret, "key", "hunter2");
  const TillPod other{.container = UsesEnv(kSecret, "key"), .name = "other"};
  Write({{"one", UsesEnv(kSecret, "key")}, other});
  CHECK(std::ranges::count_if(disk->files, [](const auto& file) { return file.first.starts_with("kept-data/"); }) == 1);
  Write({other});
  CHECK(DiskHoldsSecret("hunter2"));
  int writes = 0;
  disk->on_write = [&](const std::string& path, bool) { writes += path.starts_with("pods/") ? 0 : 1; };
  loop.RunFor(1h);
  Halt();
  Boot();
  loop.RunFor(1h);
  CHECK(writes == 0);
}

TEST_CASE_METHOD(ReleaseNode, "a config change is a revision, with its gate, its trial and its revert") {
  const TillPod till{"one", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange};
  const auto change = [&](std::optional<std::string> value, Duration then) {
    Set(kConfigMap, "conf", std::move(value));
    CHECK(Report().state == ReleaseState::kChecking);
    loop.RunFor(then);
  };
  Set(kConfigMap, "conf", "19");
  Release(till);
  change(std::nullopt, 1min);
  CHECK(Report().state == ReleaseState::kWaiting);
  PowerCut();
  CHECK(Starts() == "one:19 one:19");

  stop_delay = 25s;
  PowerCut();
  change("bad", 80s);
  CHECK(Starts() == "one:19 one:bad");
  loop.RunFor(1min);
  CHECK(Starts() == "one:19");
  PowerCut(1h);
  CHECK(Starts() == "one:19");
  CHECK(Report().state == ReleaseState::kRolledBack);
  CHECK(Report().wanted_revision == 2);
  CHECK(Report().revisions.at(1).changed_data == std::vector<std::string>{"ConfigMap conf"});

  change("21", 2min);
  CHECK(Starts() == "one:21");
  CHECK(Report().state == ReleaseState::kCurrent);
  CHECK(*loop.Await(releases->Rollback("default/till")) == 1);
  loop.RunFor(1h);
  CHECK(Starts() == "one:19");
  change("19", 1min);
  CHECK(Starts().empty());
  CHECK(Report().state == ReleaseState::kCurrent);
}

TEST_CASE_METHOD(ReleaseNode, "a config change is carried out whenever the agent is killed") {
  Set(kConfigMap, "conf", "19");
  Release({"one", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange});
  Set(kConfigMap, "conf", "21");
  loop.RunFor(499ms + 1ms * GENERATE(range(0, 30)));
  Halt();
  Boot();
  loop.RunFor(5min);
  CHECK_THAT(Starts(), EndsWith("one:21"));
  CHECK(Report().revisions.size() == 2);
  CHECK(Report().state == ReleaseState::kCurrent);
  CHECK(IsReady());
}

TEST_CASE_METHOD(ReleaseNode, "after a revert, new data goes to the manifest that was not at fault") {
  Set(kConfigMap, "conf", "19");
  Release({"one", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange});
  const bool data_at_fault = GENERATE(true, false);
  if (data_at_fault) Set(kConfigMap, "conf", "bad");
  Release({data_at_fault ? "two" : "bad", UsesEnv(kConfigMap, "conf"), "", kOnConfigChange}, 2min);
  CHECK(Starts() == (data_at_fault ? "one:19 two:bad one:19" : "one:19 bad:19 one:19"));
  Set(kConfigMap, "conf", "21");
  loop.RunFor(5min);
  CHECK(Starts() == (data_at_fault ? "two:21" : "one:21"));
  Set(kConfigMap, "conf", "bad");
  loop.RunFor(5min);
  CHECK(Starts() == (data_at_fault ? "two:bad two:21" : "one:bad one:21"));
  PowerCut(5min);
  CHECK(Starts() == (data_at_fault ? "two:21" : "one:21"));
}

TEST_CASE_METHOD(ReleaseNode, "a finished job is not run for a config change, and reads it when it next runs") {
  Set(kConfigMap, "conf", "19");
  Release({.command = "done",
           .container = UsesEnv(kConfigMap, "conf"),
           .spec = "restartPolicy: Never",
           .annotations = kOnConfigChange,
           .probe = ""});
  Set(kConfigMap, "conf", "21");
  loop.RunFor(1h);
  CHECK(Starts() == "done:19");
  CHECK(loop.Await(agent->core.Restart(pods[0]->uid, "asked")));
  loop.RunFor(1min);
  CHECK(Starts() == "done:21");
}

}  // namespace
}  // namespace podloop
