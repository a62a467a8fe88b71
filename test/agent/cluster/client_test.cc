#include <cstdlib>

#include "agent/cluster/client/list_cutter.h"
#include "agent/cluster/client/list_watch.h"
#include "agent/cluster/transport/https_client.h"
#include "test/agent/cluster/rig.h"
#include "test/support/net/one_answer.h"

namespace podloop {
namespace {

TEST_CASE("a list is cut into its items wherever its bytes are split") {
  const std::string text = R"({"kind": "items", "metadata": {"items": [{}]}, "items": [
    {"a": "} ] \" \\", "items": [{"b": 1}]}, {}], "after": [{"c": 2}]})";
  json::value want = *ParseJson(text);
  const json::array want_items = std::exchange(want.at("items").as_array(), {});
  for (size_t split = 0; split < text.size(); ++split) {
    json::array items;
    ListCutter cutter([&](JsonView item) { items.push_back(item.Value()); });
    cutter.Take(std::string_view(text).substr(0, split));
    REQUIRE_FALSE(cutter.Finish());
    cutter.Take(std::string_view(text).substr(split));
    REQUIRE((items == want_items));
    REQUIRE((*cutter.Finish() == want));
  }
}

TEST_CASE("a list with a damaged item fails as a whole") {
  for (const char* text : {R"({"items":[{"a":}]})", R"({"items":[{},7]})", R"({"items":[{]]})", R"({"items":[]}})"}) {
    ListCutter cutter([](JsonView) {});
    cutter.Take(text);
    CHECK_FALSE(cutter.Finish());
  }
}

TEST_CASE_METHOD(ApiRig, "a paged list is read whole if its continue token expires") {
  for (int i = 0; i < 25; ++i) fake.CreatePod(PodObject("p" + std::to_string(i)), "node");
  const bool expires = GENERATE(false, true);
  fake.fault = [&](const ApiRequest& request) {
    if (expires && request.path.find("continue=") != std::string::npos) {
      fake.CreatePod(PodObject("elsewhere"), "other");
      fake.store.Compact();
    }
    return FakeApi::Fault::kNone;
  };
  int listed = 0;
  SingleObject handler([&](JsonView) { ++listed; });
  loop.Await(ListUntilHeard(api, {"/api/v1/pods", "spec.nodeName=node", /*page_size=*/10}, handler));
  CHECK(fake.served["GET pods"] == 3);
  CHECK(listed == (expires ? 10 + 25 : 25));
}

// Only a page arrives in time.
struct SlowLink final : ApiClient {
  explicit SlowLink(Loop& loop) : loop(loop) {}
  Task<Result<ApiReply>> Send(ApiRequest request) override {
    if (request.on_bytes) {
      request.on_bytes(R"({"kind":"List","items":[{},)");
      co_await Sleep(loop, 1h);
    }
    co_return ApiReply{200, R"({"kind":"List","metadata":{"resourceVersion":"7"},"items":[{}]})"};
  }
  Task<Result<ApiReply>> Stream(std::string /*path*/, std::function<void(std::string_view)> /*on_bytes*/) override {
    co_return ApiReply();
  }
  void CloseIdleConnections() override {}

  Loop& loop;
};

TEST_CASE("a list that is cut short is asked for again in pages") {
  SimLoop loop;
  SlowLink link(loop);
  ApiServer api(loop, link);
  SingleObject handler([](JsonView) {});
  CHECK(loop.Await(ListUntilHeard(api, {"/api/v1/pods", "", /*page_size=*/0}, handler)) == "7");
}

// Refuses every watch, in its status or in its first event.
struct BusyServer final : ApiClient {
  Task<Result<ApiReply>> Send(ApiRequest /*request*/) override {
    co_return ApiReply{200, R"({"kind":"List","metadata":{"resourceVersion":"1"}})"};
  }
  Task<Result<ApiReply>> Stream(std::string /*path*/, std::function<void(std::string_view)> on_bytes) override {
    ++watches;
    if (!in_event) co_return ApiReply{429, "", 30s};
    on_bytes(R"({"type":"ERROR","object":{"code":504,"details":{"retryAfterSeconds":30}}})"
             "\n");
    co_return ApiReply();
  }
  void CloseIdleConnections() override {}
  std::string host() const override { return "api.test:6443"; }

  bool in_event = false;
  int watches = 0;
};

TEST_CASE("a watch that is refused waits for as long as the server asks") {
  SimLoop loop;
  BusyServer server;
  server.in_event = GENERATE(false, true);
  ApiServer api(loop, server);
  SingleObject handler([](JsonView) {});
  TaskGroup tasks;
  tasks.Spawn(ListAndWatch(api, {"/api/v1/pods", ""}, handler));
  loop.RunFor(29s);
  CHECK(server.watches == 1);
  loop.RunFor(5s);
  CHECK(server.watches == 2);
}

TEST_CASE("requests are counted and timed under client-go's labels") {
  SimLoop loop;
  BusyServer server;
  ApiServer api(loop, server);
  REQUIRE(loop.Await(api.Get("/api/v1/pods")));
  MetricsWriter writer;
  api.WriteMetrics(writer);
  const std::string text = writer.Take();
  CHECK_THAT(text, Contains(R"(rest_client_requests_total{code="200",host="api.test:6443",method="GET"} 1)"));
  CHECK_THAT(text, Contains(R"(rest_client_request_duration_seconds_count{host="api.test:6443",verb="GET"} 1)"));
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), /*replace=*/1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), /*replace=*/1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST_CASE("the API server is reached through the kubeconfig's proxy, or else the environment's") {
  UvLoop loop;
  const std::string head = "HTTP/1.1 200 OK\r\n\r\n";
  OneAnswer named(loop, head + R"({"items":[{"name":"kubeconfig"}]})");
  OneAnswer inherited(loop, head + R"({"items":[{"name":"environment"}]})");
  const auto way = [&](const std::string& variable, std::optional<Url> proxy) {
    const ScopedVariable exceptions("NO_PROXY", "other.test");
    const ScopedVariable set("HTTP_PROXY", variable);
    HttpsApiClient client(loop, Kubeconfig{.server = {.host = "api.test"}, .proxy = std::move(proxy)});
    ApiServer api(loop, client);
    std::string name;
    const auto answer = Await(loop, api.GetItems("/", [&](JsonView item) { name = item["name"].String(); }));
    return answer ? name : answer.error().message;
  };
  const std::string address = inherited.url().Authority();
  CHECK(way(address, std::nullopt) == "environment");
  CHECK(way(address, named.url()) == "kubeconfig");
  CHECK_THAT(way("socks5://" + address, std::nullopt), Contains("HTTP_PROXY must be"));
}

}  // namespace
}  // namespace podloop
