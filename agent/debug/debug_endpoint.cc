#include "agent/debug/debug_endpoint.h"

#include <algorithm>
#include <array>

#include "agent/debug/page_assets.h"
#include "agent/debug/routes.h"
#include "base/text.h"

namespace podloop {
namespace debug {
namespace {

enum class Access { kAnyone, kRoot };

struct Route {
  std::string_view method;
  std::string_view path;  // Under /v1/, with * for a name.
  Access access;
  Task<Status> (*handle)(const Request&);
};
constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "node", Access::kAnyone, GetNode},
    {"GET", "manifests", Access::kAnyone, GetManifests},
    {"GET", "events", Access::kAnyone, GetEvents},
    {"GET", "config", Access::kAnyone, GetConfig},
    {"GET", "pods", Access::kAnyone, GetPods},
    {"GET", "pods/*", Access::kAnyone, GetPod},
    {"GET", "pods/*/why", Access::kAnyone, GetWhy},
    {"GET", "apps", Access::kAnyone, GetApps},
    {"GET", "apps/*", Access::kAnyone, GetApp},
    {"GET", "names/*", Access::kRoot, GetName},
    {"GET", "apps/*/wait", Access::kRoot, GetAppWait},
    {"GET", "apps/*/revisions/*", Access::kRoot, GetAppRevision},
    {"POST", "apps/*/release", Access::kRoot, PostAppRelease},
    {"POST", "apps/*/rollback", Access::kRoot, PostAppRollback},
    {"POST", "apps/*/stop", Access::kRoot, PostAppStop},
    {"POST", "apps/*/start", Access::kRoot, PostAppStart},
    {"GET", "volumes", Access::kRoot, GetVolumes},
    {"DELETE", "volumes/*/*", Access::kRoot, DeleteVolume},
    {"GET", "wait", Access::kRoot, GetWaitForAll},
    {"GET", "usage", Access::kAnyone, GetUsage},
    {"GET", "objects", Access::kRoot, GetPodObjects},
    {"GET", "pods/*/wait", Access::kRoot, GetWait},
    {"GET", "pods/*/history", Access::kRoot, GetHistory},
    {"GET", "pods/*/logs", Access::kRoot, GetLogs},
    {"POST", "pods/*/exec", Access::kRoot, PostExec},
    {"POST", "pods/*/exec-stream", Access::kRoot, PostExecStream},
    {"POST", "pods/*/restart", Access::kRoot, PostRestart},
    {"POST", "pods/*/stop", Access::kRoot, PostStop},
    {"POST", "pods/*/start", Access::kRoot, PostStart},
    {"POST", "pods/*/rollback", Access::kRoot, PostRollback},
    {"PUT", "log-level", Access::kRoot, PutLogLevel},
});

const Route* FindRoute(const std::vector<std::string>& segments) {
  if (segments.empty() || segments.front() != "v1") return nullptr;
  const auto* found = std::ranges::find_if(kRoutes, [&](const Route& route) {
    const std::vector<std::string_view> parts = Split(route.path, '/');
    return std::equal(parts.begin(), parts.end(), segments.begin() + 1, segments.end(),
                      [](std::string_view part, const std::string& segment) { return part == "*" || part == segment; });
  });
  return found != kRoutes.end() ? found : nullptr;
}

// Any web site can point a name of its own at 127.0.0.1. Any port will do, since a tunnel may have changed it.
bool NamesLoopback(const HttpRequest& request) {
  const Result<HostPort> host = SplitHostPort(FindHeader(request.headers, "Host").value_or(""), 80);
  return host && (EqualsIgnoringCase(host->host, "localhost") || IsLoopbackAddress(host->host));
}

void Refuse(HttpExchange& exchange, int status, std::string_view message) {
  exchange.Respond(status, JsonLine(json::object{{"error", message}}), kJsonType);
}

int HttpStatusOf(Code code) {
  switch (code) {
    case Code::kNotFound: return 404;
    case Code::kInvalid: return 400;
    case Code::kDenied: return 403;
    case Code::kAlreadyExists: return 409;
    case Code::kUnavailable: return 503;
    case Code::kTimeout: return 504;
    default: return 500;
  }
}

class Endpoint final : public DebugEndpoint {
 public:
  Endpoint(DebugParts parts, Listener socket, std::optional<Listener> address)
      : parts_(std::move(parts)),
        started_at_(parts_.loop.WallNow()),
        timeline_(parts_.loop, [this] { return PresentPods(); }),
        recent_usage_(parts_.loop, parts_.stats),
        events_(parts_.recorder.Subscribe([this](const Pod* pod, const Event& event) { Record(pod, event); })),
        departures_(parts_.statuses.OnChange([this](const PodUid& uid) {
          if (parts_.statuses.Find(uid) == nullptr) timeline_.NoteDeparture();
        })),
        // A reader of logs may sit in a pager for as long as it likes.
        socket_(parts_.loop, std::move(socket),
                [this](HttpExchange& exchange) { return Serve(exchange, Access::kRoot); },
                {.connections = 256, .lasting_streams = 128, .body_bytes = 1 << 20, .write_time = 1h}) {
    if (parts_.checkpoints != nullptr) journal_.emplace(parts_.loop, *parts_.checkpoints);
    if (!address) return;
    address_.emplace(
        parts_.loop, std::move(*address), [this](HttpExchange& exchange) { return ServeTcp(exchange); },
        HttpServerLimits{.connections = 32, .lasting_streams = 16});
  }

  int port() const override { return address_ ? address_->port() : 0; }

  std::string Explain(const PodUid& uid) const override {
    const std::optional<PodView> view = parts_.pods.Find(uid);
    if (!view || !view->pod) return "";
    const Survey survey(parts_, timeline_, /*for_root=*/false);
    const Finding finding = debug::Explain(survey.FactsOf(NameOf(*view->pod))).front();
    return finding.tone == Tone::kGood ? "" : InOneSentence(finding);
  }

  void SaveEvents() override {
    if (journal_) journal_->Save();
  }

 private:
  void Record(const Pod* pod, const Event& event) {
    if (pod != nullptr) {
      timeline_.Add(pod->FullName(), event, AppOf(*pod));
    } else {
      timeline_.Add(event.app.empty() ? "" : Timeline::KeyOfApp(event.app), event, event.app);
    }
    if (journal_) journal_->Add(pod, event);
  }

  std::set<std::string> PresentPods() const {
    std::set<std::string> names;
    if (parts_.apps != nullptr) {
      for (const std::string& app : parts_.apps->Names()) names.insert(Timeline::KeyOfApp(app));
    }
    for (const PodUid& uid : parts_.pods.Uids()) {
      if (const auto view = parts_.pods.Find(uid); view && view->pod) names.insert(view->pod->FullName());
    }
    return names;
  }

  Task<> ServeTcp(HttpExchange& exchange) {
    exchange.AddHeader(
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'");
    exchange.AddHeader("X-Content-Type-Options", "nosniff");
    exchange.AddHeader("Cross-Origin-Resource-Policy", "same-origin");
    exchange.AddHeader("Cache-Control", "no-store");
    const auto* asset = std::ranges::find(kAssets, exchange.path(), &Asset::path);
    if (!NamesLoopback(exchange.request())) {
      Refuse(exchange, 403, "the Host header must be localhost or a loopback address");
    } else if (asset != kAssets.end() && exchange.request().method == "GET") {
      exchange.Respond(200, std::string(asset->text), asset->type);
    } else {
      co_await Serve(exchange, Access::kAnyone);
    }
  }

  Task<> Serve(HttpExchange& exchange, Access access) {
    const Route* route = FindRoute(exchange.segments());
    if (route == nullptr) {
      Refuse(exchange, 404, "no such route");
    } else if (route->access == Access::kRoot && access != Access::kRoot) {
      Refuse(exchange, 403, "this route is served only on the unix socket");
    } else if (route->method != exchange.request().method) {
      exchange.AddHeader("Allow", std::string(route->method));
      Refuse(exchange, 405, "this route takes only " + std::string(route->method));
    } else {
      const Request request{parts_,
                            timeline_,
                            exchange,
                            access == Access::kRoot,
                            started_at_,
                            pod_watchers_,
                            journal_ ? &*journal_ : nullptr,
                            access == Access::kRoot ? nullptr : &recent_usage_};
      const Status handled = co_await route->handle(request);
      if (!handled) Refuse(exchange, HttpStatusOf(handled.error().code), handled.error().message);
    }
  }

  DebugParts parts_;
  WallTime started_at_;
  int pod_watchers_ = 0;
  Timeline timeline_;
  std::optional<EventJournal> journal_;
  RecentUsage recent_usage_;
  Subscription events_;
  Subscription departures_;
  HttpServer socket_;
  std::optional<HttpServer> address_;
};

Result<Listener> ListenOnLoopback(const std::string& text) {
  const Result<HostPort> address = SplitHostPort(text);
  if (!address) return address.error();
  const std::string host = address->host == "localhost" ? "127.0.0.1" : address->host;
  if (!IsLoopbackAddress(host)) return Error{"it must be on loopback, such as 127.0.0.1:10280", Code::kInvalid};
  return ListenTcp(host, address->port);
}

}  // namespace
}  // namespace debug

Result<std::unique_ptr<DebugEndpoint>> DebugEndpoint::Open(DebugParts parts) {
  const ServerSettings& settings = parts.settings.server;
  std::optional<Listener> address;
  if (!settings.debug_address.empty()) {
    Result<Listener> listener = debug::ListenOnLoopback(settings.debug_address);
    if (!listener) return Error{"--debug-address: " + listener.error().message, listener.error().code};
    address = std::move(*listener);
  }
  Result<Listener> socket = ListenUnix(settings.debug_socket);
  if (!socket) return socket.error();
  return std::make_unique<debug::Endpoint>(std::move(parts), std::move(*socket), std::move(address));
}

}  // namespace podloop
