#pragma once

#include "agent/debug/debug_endpoint.h"
#include "base/net/http_client.h"
#include "base/net/socket.h"
#include "test/agent/debug/fake_apps.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/pods/pods.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop::debug {

// Stands in for the parts that these tests leave idle.
struct Idle final : PodDirectory, PodSink, References, Prober, Stats {
  std::map<PodUid, PodPtr> pods;
  std::vector<PodUid> restarted;
  std::set<PodUid> stopped;
  const PodStatus* status = nullptr;  // Of every pod, like `observed`.
  const ObservedPod* observed = nullptr;
  bool wanted = true;

  std::vector<PodUid> Uids() const override {
    std::vector<PodUid> uids;
    uids.reserve(pods.size());
    for (const auto& [uid, pod] : pods) uids.push_back(uid);
    return uids;
  }
  std::optional<PodView> Find(const PodUid& uid) const override {
    if (!pods.contains(uid)) return std::nullopt;
    PodView view{.pod = pods.at(uid), .wanted = wanted, .status = status, .observed = observed};
    if (stopped.contains(uid)) view.obstacle = Obstacle{.reason = Reason::kStopped};
    return view;
  }
  std::vector<Leftover> Leftovers() const override { return {}; }
  std::optional<Cause> WouldRefuse(const Pod&) const override { return {}; }
  Task<Status> Restart(PodUid uid, std::string) override {
    restarted.push_back(uid);
    co_return Status();
  }
  Task<Status> Stop(PodUid uid) override {
    stopped.insert(uid);
    co_return Status();
  }
  Task<Status> Start(PodUid uid) override {
    stopped.erase(uid);
    co_return Status();
  }
  Task<> Evict(PodUid, Cause, Seconds, Duration) override { co_return; }
  Task<> StopForShutdown(PodUid, Seconds) override { co_return; }
  void Replace(Source, std::vector<PodPtr>, bool) override {}
  void Put(PodPtr) override {}
  void Remove(const PodUid&) override {}
  void Resync(const PodUid&) override {}
  Task<Result<DataPtr>> Data(PodPtr, DataKind, std::string) override { co_return Error{}; }
  Task<Result<std::string>> Token(PodPtr, TokenProjection) override { co_return Error{}; }
  Task<Result<BoundVolume>> Claim(PodPtr, ClaimVolume) override { co_return Error{}; }
  Task<Result<StringMap>> ServiceVariables(PodPtr) override { co_return Error{}; }
  Task<Result<std::string>> RuntimeHandler(PodPtr) override { co_return Error{}; }
  Task<ProbeOutcome> RunProbe(ProbeRequest) override { co_return ProbeOutcome(); }
  Task<Status> RunHook(ProbeRequest) override { co_return Status(); }
  Task<Result<NodeUsage>> Gather(bool) override { co_return NodeUsage(); }
  Task<Result<Pieces>> Summary(bool) override { co_return Error{}; }
  Task<Pieces> CadvisorMetrics() override { co_return Pieces(); }
  Task<std::string> ResourceMetrics() override { co_return ""; }
};

// Holds the kept log of a run of default/leaving.
inline std::shared_ptr<MemoryDisk> DiskWithKeptLog() {
  SimLoop loop;
  const auto disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints(loop, disk);
  checkpoints.Save({"evidence", 1}, "1",
                   json::object{{"pod", "default/leaving"}, {"container", "app"}, {"id", "id"}, {"log", "one\ntwo\n"}});
  loop.Await(checkpoints.FlushAll());
  return disk;
}

struct Served {
  TempFolder folder;
  UvLoop loop;
  Settings settings{.paths = {.pod_logs_dir = folder / "logs"},
                    .server = {.debug_socket = folder / "debug.sock", .debug_address = FreeAddress()},
                    .effective_json = "{}"};
  NodeFacts node{.name = "node"};
  RuntimeHealth health{.problem = ""};
  std::optional<CgroupDriver> driver;
  Recorder recorder;
  Idle idle;
  FakeApps apps;
  bool runs_apps = true;
  bool in_cluster = false;
  std::vector<std::string> rescans;
  FakeRuntime runtime{loop};
  CallTracker calls{loop, recorder, 1min};
  StatusManager statuses{loop};
  ProbeManager probes{loop, idle, recorder, [](ProbeResult) {}};
  Checkpoints checkpoints{loop, DiskWithKeptLog()};
  Releases releases{{loop, checkpoints, recorder, idle, idle, statuses, idle, {}}, 1 << 20};
  std::unique_ptr<DebugEndpoint> endpoint = std::move(*Open());
  HttpClient root{loop, {.url = {.host = "localhost"}, .unix_socket = settings.server.debug_socket}};
  HttpClient tcp{loop, {.url = {.host = "127.0.0.1", .port = endpoint->port()}}};

  static std::string FreeAddress() { return JoinHostPort("127.0.0.1", ListenTcp("127.0.0.1", 0)->port); }
  Result<std::unique_ptr<DebugEndpoint>> Open() {
    DebugParts parts{loop,
                     settings,
                     node,
                     health,
                     runtime,
                     calls,
                     idle,
                     statuses,
                     probes,
                     recorder,
                     releases,
                     idle,
                     [] { return std::vector<SourceReport>(); },
                     [] { return std::vector<ChannelStats>{{"config"}}; },
                     [] { return std::string(); }};
    parts.cgroup_driver = [this] { return driver; };
    parts.checkpoints = &checkpoints;
    if (in_cluster) parts.cluster = [] { return ClusterState(); };
    if (runs_apps) {
      parts.apps = &apps;
      parts.rescan_app = std::bind_front(&Served::Rescan, this);
    }
    return DebugEndpoint::Open(std::move(parts));
  }
  Task<> Rescan(std::string name) {
    rescans.push_back(std::move(name));
    co_return;
  }
  // As at a restart of the agent.
  void Reopen() {
    endpoint->SaveEvents();
    Await(loop, checkpoints.FlushAll());
    root.DropConnections();
    endpoint.reset();
    settings.server.debug_address.clear();
    endpoint = std::move(*Open());
  }
  PodPtr Add(const std::string& ns, const std::string& name) {
    PodPtr pod = PodFromYaml(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + ", namespace: " + ns +
        "}\nspec: {containers: [{name: app, image: a, args: [hunter2], env: [{name: A, value: hunter2}]}]}");
    return idle.pods[pod->uid] = pod;
  }
  HttpResponse Ask(HttpClient& client, HttpRequest request) { return *Await(loop, client.Fetch(std::move(request))); }
  HttpResponse Get(HttpClient& client, std::string target) { return Ask(client, {.target = std::move(target)}); }
};

}  // namespace podloop::debug
