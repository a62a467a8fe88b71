#include "agent/sources/url_source.h"

#include "base/net/http_server.h"
#include "test/agent/sources/watch_rig.h"
#include "test/support/net/scripted_server.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(Watched, "an earlier URL's pods stay until the new one serves a good version") {
  std::string body = "<html>";
  HttpServer server(loop, Loopback(), AtOnce([&](HttpExchange& exchange) { exchange.Respond(200, body); }));
  rig = std::make_unique<StoreRig>(loop, disk, Source::kHttp);
  rig->store.catalogue().Restore("old", ReadContents(PodText("web"), rig->store.OriginOf("old")).contents);
  const UrlSource url(
      loop, {.static_pod_url = fmt::format("http://127.0.0.1:{}/", server.port()), .http_check_frequency = 5ms},
      rig->store);
  Expect("+web:v1");
  body = PodText("web", "v2");
  Expect("+web:v2 -web:v1");
}

TEST_CASE_METHOD(Watched, "a URL's pods survive its errors, and empty answers, and an empty list removes them") {
  HttpResponse response{200, {}, PodText("web")};
  std::string token;
  int requests = 0;
  HttpServer server(loop, Loopback(), AtOnce([&](HttpExchange& exchange) {
                      token = FindHeader(exchange.request().headers, "X-Token").value_or("");
                      ++requests;
                      exchange.Respond(response.status, response.body);
                    }));
  rig = std::make_unique<StoreRig>(loop, disk, Source::kHttp);
  const UrlSource url(loop,
                      {.static_pod_url = fmt::format("http://me:hidden@127.0.0.1:{}/pods?key=hidden", server.port()),
                       .static_pod_url_headers = {{"X-Token", "abc"}},
                       .http_check_frequency = 5ms},
                      rig->store);
  Expect("+web:v1");
  CHECK(token == "abc");
  CHECK(rig->sink.pods.begin()->second->source == Source::kHttp);
  CHECK_THAT(rig->store.Report().location, !Contains("hidden"));
  for (const HttpResponse& bad : {HttpResponse{500}, HttpResponse{200, {}, "<html>"}, HttpResponse{200}}) {
    response = bad;
    REQUIRE(RunUntil(loop, [&, enough = requests + 3] { return requests >= enough; }));
  }
  CHECK(rig->errors.size() == 2);
  response = {200, {}, PodText("web", "v2")};
  Expect("+web:v2 -web:v1");
  response = {200, {}, "{apiVersion: v1, kind: PodList, items: []}"};
  Expect("-web:v2");
}

}  // namespace
}  // namespace podloop
