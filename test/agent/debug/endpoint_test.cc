#include "agent/debug/timeline.h"
#include "runtime/logs/log_files.h"
#include "runtime/logs/log_paths.h"
#include "test/agent/debug/served.h"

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

TEST_CASE_METHOD(Served, "the node's report names the cgroup driver that is in use") {
  CHECK_THAT(Get(root, "/v1/node").body, Contains(R"("cgroupDriver":"")"));
  driver = CgroupDriver::kSystemd;
  CHECK_THAT(Get(root, "/v1/node").body, Contains(R"("cgroupDriver":"systemd")"));
}

TEST_CASE_METHOD(Served, "the debug address is read-only and keeps manifests' text to itself") {
  Add("default", "web");
  for (const char* target : {"/", "/page.js", "/v1/node", "/v1/pods", "/v1/pods/web", "/v1/pods/web/why", "/v1/events",
                             "/v1/manifests", "/v1/config", "/v1/usage"}) {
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
