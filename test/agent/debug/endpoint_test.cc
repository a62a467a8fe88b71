#include "agent/debug/debug_endpoint.h"
#include "agent/debug/timeline.h"
#include "base/net/http_client.h"
#include "base/net/socket.h"
#include "runtime/logs/log_files.h"
#include "runtime/logs/log_paths.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/pods/pods.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop::debug {
namespace {

Event Said(std::string message) { return {Event::Kind::kWarning, "Test", std::move(message), "app"}; }

TEST_CASE("a timeline folds repeats and keeps the newest within its budget") {
  SimLoop loop;
  Timeline timeline(loop, [] { return std::set<std::string>{"a/web"}; });
  for (const char* message : {"one", "two\nlines", "one"}) {
    loop.RunFor(1s);
    timeline.Add("a/web", Said(message));
  }
  std::vector<TimelineEntry> entries = timeline.Of("a/web");
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].event.message == "two\nlines");
  CHECK(entries[0].event.container == "app");
  CHECK(entries[1].count == 2);
  CHECK(entries[1].at - entries[1].first_at == 2s);

  for (int number = 0; number < 1000; ++number)
    timeline.Add("a/web", Said(std::to_string(number) + std::string(9000, 'x')));
  entries = timeline.Of("a/web");
  CHECK(entries.back().event.message.starts_with("999x"));
  CHECK(entries.size() * entries.back().event.message.size() <= Timeline::kPodBytes);
}

TEST_CASE("a timeline outlives its pod briefly, and for few pods") {
  SimLoop loop;
  Timeline timeline(loop, [] { return std::set<std::string>{"a/stays"}; });
  timeline.Add("a/stays", Said("hello"));
  for (int number = 0; number < 1000; ++number) {
    loop.RunFor(1ms);
    timeline.Add("a/" + std::to_string(number), Said("bye"));
  }
  CHECK(timeline.Pods().size() <= 2 * Timeline::kDepartedPods + 2);
  CHECK(timeline.Of("a/999").size() == 1);
  loop.RunFor(3 * Timeline::kDepartedTime);
  CHECK(timeline.Pods() == std::vector<std::string>{"a/stays"});
}

// Stands in for the parts that these tests leave idle.
struct Idle final : PodDirectory, PodSink, References, Prober, Stats {
  std::map<PodUid, PodPtr> pods;
  std::vector<PodUid> restarted;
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
    return PodView{.pod = pods.at(uid), .wanted = wanted, .status = status, .observed = observed};
  }
  std::vector<Leftover> Leftovers() const override { return {}; }
  std::optional<Cause> WouldRefuse(const Pod&) const override { return {}; }
  Task<Status> Restart(PodUid uid, std::string) override {
    restarted.push_back(uid);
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
std::shared_ptr<MemoryDisk> DiskWithKeptLog() {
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
    return DebugEndpoint::Open(std::move(parts));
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

TEST_CASE_METHOD(Served, "the node's report names the cgroup driver that is in use") {
  CHECK_THAT(Get(root, "/v1/node").body, Contains(R"("cgroupDriver":"")"));
  driver = CgroupDriver::kSystemd;
  CHECK_THAT(Get(root, "/v1/node").body, Contains(R"("cgroupDriver":"systemd")"));
}

TEST_CASE_METHOD(Served, "the debug address is read-only and keeps manifests' text to itself") {
  Add("default", "web");
  for (const char* target : {"/", "/page.js", "/v1/node", "/v1/pods", "/v1/pods/web", "/v1/pods/web/why", "/v1/events",
                             "/v1/manifests", "/v1/config"}) {
    INFO(target);
    const HttpResponse response = Get(tcp, target);
    CHECK(response.status == 200);
    CHECK(FindHeader(response.headers, "Content-Security-Policy").value_or("").starts_with("default-src 'none'"));
    CHECK_THAT(response.body, !Contains("hunter2"));
  }
  const std::vector<HttpRequest> closed{{"GET", "/v1/objects"},           {"GET", "/v1/pods/web/logs"},
                                        {"GET", "/v1/pods/web/history"},  {"POST", "/v1/pods/web/exec"},
                                        {"POST", "/v1/pods/web/restart"}, {"POST", "/v1/pods/web/rollback"},
                                        {"PUT", "/v1/log-level"}};
  for (const HttpRequest& request : closed) CHECK(Ask(tcp, request).status == 403);
  CHECK(idle.restarted.empty());
  CHECK(Get(root, "/v1/pods/web/restart").status == 405);
  CHECK(Ask(root, {"POST", "/v1/pods/web/restart"}).status == 200);
  CHECK(idle.restarted.size() == 1);
}

TEST_CASE_METHOD(Served, "the debug address answers only to loopback names") {
  const std::map<std::string, int> hosts{{"localhost:9", 200},
                                         {"127.0.0.1", 200},
                                         {"[::1]:80", 200},
                                         {"other.test", 403},
                                         {"127.0.0.1.other.test", 403},
                                         {"localhost.other.test:80", 403}};
  for (const auto& [host, status] : hosts) {
    INFO(host);
    CHECK(Ask(tcp, {.target = "/v1/node", .headers = {{"Host", host}}}).status == status);
  }
  settings.server.debug_address = "0.0.0.0:10260";
  CHECK(Open().Is(Code::kInvalid));
}

TEST_CASE_METHOD(Served, "a pod is found with or without its suffix and its namespace") {
  for (const char* ns : {"default", "shop"}) Add(ns, "web");
  for (const char* ns : {"shop", "till"}) Add(ns, "db");
  Add("shop", "cache");
  const auto found = [&](const std::string& name) {
    const json::value body = *ParseJson(Get(root, "/v1/pods/" + name).body);
    return JsonView(body)["error"] ? JsonView(body)["error"].String() : JsonView(body)["namespace"].String();
  };
  CHECK(found("web") == "default");
  CHECK(found("web-node?namespace=shop") == "shop");
  CHECK(found("cache") == "shop");
  CHECK_THAT(found("db"), Contains("shop, till; choose one with -n"));
  CHECK_THAT(found("cache?namespace=till"), Contains("cache in namespace shop?"));
  CHECK_THAT(found("cahce"), Contains("Did you mean cache"));
}

TEST_CASE_METHOD(Served, "bad requests get an error that says what would do") {
  Add("default", "web");
  const std::vector<HttpRequest> bad{{"GET", "/v1/pods/web/logs?tail=many"},
                                     {"GET", "/v1/pods/web/logs?since=noon"},
                                     {"GET", "/v1/pods/web/wait?for=nothing"},
                                     {"POST", "/v1/pods/web/exec", {}, "[1"},
                                     {"PUT", "/v1/log-level", {}, "loud"}};
  for (const HttpRequest& request : bad) {
    INFO(request.target);
    const HttpResponse response = Ask(root, request);
    CHECK(response.status == 400);
    CHECK_THAT(response.body, Contains("must be"));
  }
  CHECK(Get(root, "/v2/pods").status == 404);
}

TEST_CASE_METHOD(Served, "a followed log goes on across rotations, and ends with its container") {
  const std::string live = LogFile(settings.paths, *Add("default", "web"), "app", 0);
  const PodStatus status{.containers = {{.name = "app", .state = Running{}}}};
  ObservedPod observed{.instances = {{.id = ContainerId("id"), .name = "app", .state = InstanceState::kRunning}}};
  idle.status = &status;
  idle.observed = &observed;
  const auto write = [&](const std::string& line) {
    REQUIRE(WriteFile(live, "2026-01-01T00:00:00Z stdout F " + line + "\n", 0640));
  };
  const auto rotate = [&] { REQUIRE((RotateLog(live, 5, loop.WallNow()) && CompressRotatedLogs(live))); };
  REQUIRE(MakeFolders(ParentOf(live), 0755));
  write("one");
  rotate();
  write("two");

  const Result<HttpStream> stream = Await(loop, root.Open({.target = "/v1/pods/web/logs?follow=true"}));
  std::string seen;
  const auto read_through = [&](std::string_view last) {
    while (!seen.ends_with(last)) {
      const Result<std::string> piece = Await(loop, stream->connection->ReadSome());
      REQUIRE((piece && !piece->empty()));
      seen += *piece;
    }
  };
  read_through("two\n");
  for (const std::string line : {"three", "four"}) {
    rotate();
    write(line);
    read_through(line + "\n");
  }
  CHECK(seen == "one\ntwo\nthree\nfour\n");
  observed.instances[0].state = InstanceState::kExited;
  CHECK(Await(loop, stream->connection->ReadSome())->empty());
}

TEST_CASE_METHOD(Served, "a pod that is being removed gives its kept log") {
  Add("default", "leaving");
  const Instance instance{.id = ContainerId("id"), .name = "app", .state = InstanceState::kExited};
  ObservedPod observed;
  // Its files go first, and then the instance.
  if (GENERATE(true, false)) observed.instances.push_back(instance);
  idle.observed = &observed;
  idle.wanted = false;
  const HttpResponse response = Get(root, "/v1/pods/leaving/logs?tail=1");
  CHECK(response.body == "two\n");
  CHECK(FindHeader(response.headers, "Podloop-Note").value_or("").starts_with("The kept end"));
}

TEST_CASE_METHOD(Served, "a crowd of watchers locks nobody out") {
  Add("default", "web");
  HttpClient& client = GENERATE(true, false) ? root : tcp;
  std::vector<HttpStream> watchers;
  for (int i = 0; i < 300; ++i) {
    Result<HttpStream> opened =
        Await(loop, client.Open({.target = i % 2 == 0 ? "/v1/pods?watch=true" : "/v1/events?watch=true"}));
    REQUIRE(opened);
    watchers.push_back(std::move(*opened));
  }
  CHECK(Get(client, "/v1/pods").status == 200);
  CHECK(watchers.front().connection->stream().IsPeerGone());
  CHECK_FALSE(watchers.back().connection->stream().IsPeerGone());
}

TEST_CASE_METHOD(Served, "the event stream gives the past, then the present, and drops a listener that falls behind") {
  const PodPtr pod = Add("default", "web");
  recorder.Send(pod.get(), Said("past \xff"));
  const Result<HttpStream> stream = Await(loop, root.Open({.target = "/v1/events?watch=true&pod=web"}));
  const auto next = [&] { return Await(loop, stream->connection->ReadSome()); };
  CHECK(JsonView(*ParseJson(*next()))["message"].Text() == "past \uFFFD");
  recorder.Send(nullptr, Said("about the node"));
  recorder.Send(pod.get(), Said("present"));
  CHECK(JsonView(*ParseJson(*next()))["message"].Text() == "present");
  for (int burst = 0; burst < 5000; ++burst) recorder.Send(pod.get(), Said("flood"));
  CHECK_FALSE(next());
}

}  // namespace
}  // namespace podloop::debug
