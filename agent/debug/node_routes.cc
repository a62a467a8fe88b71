#include <algorithm>

#include "agent/debug/routes.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

// A listener that falls this far behind is dropped.
constexpr size_t kBacklogBytes = 256 << 10;

struct PodFilter {
  std::string ns;                 // Empty: all.
  std::vector<std::string> pods;  // Empty: all, and the node.

  bool Admits(const std::string& pod) const {
    if (!pods.empty()) return std::ranges::count(pods, pod) > 0;
    return ns.empty() || pod.empty() || pod.starts_with(ns + "/");
  }
};

Result<PodFilter> FilterOf(const Request& request) {
  if (request.Get("pod").empty()) return PodFilter{std::string(request.Get("namespace")), {}};
  const Result<PodName> pod = request.Look().Resolve(request.Get("namespace"), request.Get("pod"));
  if (!pod) return pod.error();
  return PodFilter{"", {pod->Text(), pod->Text() + "-" + request.parts.node.name}};
}

// JSON lines, oldest first.
std::vector<std::string> PastEvents(const Timeline& timeline, const PodFilter& filter) {
  std::vector<std::string> pods = timeline.Pods();
  pods.emplace_back();
  std::multimap<WallTime, std::string> by_time;
  for (const std::string& pod : pods) {
    if (!filter.Admits(pod)) continue;
    for (const TimelineEntry& entry : timeline.Of(pod)) by_time.emplace(entry.at, JsonLine(EncodeEvent(pod, entry)));
  }
  std::vector<std::string> lines;
  lines.reserve(by_time.size());
  for (auto& [time, line] : by_time) lines.push_back(std::move(line));
  return lines;
}

Task<> FollowEvents(const Request& request, PodFilter filter) {
  Loop& loop = request.parts.loop;
  std::string backlog;
  bool overrun = false;
  Condition arrived(loop);
  const Subscription listening = request.parts.recorder.Subscribe([&](const Pod* pod, const Event& event) {
    const std::string name = pod != nullptr ? pod->FullName() : "";
    if (overrun || !filter.Admits(name)) return;
    backlog += JsonLine(EncodeEvent(name, {loop.WallNow(), loop.WallNow(), 1, event}));
    overrun = backlog.size() > kBacklogBytes;
    arrived.Notify();
  });
  std::string lines = Join(PastEvents(request.timeline, filter), "");
  Status sent = co_await request.exchange.BeginStream(200, kJsonLines);
  while (sent && !overrun) {
    if (!lines.empty()) sent = co_await request.exchange.Write(lines);
    if (sent && backlog.empty()) co_await arrived.Wait();
    lines = std::exchange(backlog, {});
  }
  request.exchange.Abort();
}

}  // namespace

Task<Status> GetNode(const Request& request) {
  co_return request.Reply(EncodeNode(request.parts, request.agent_started_at));
}

Task<Status> GetManifests(const Request& request) {
  if (request.for_root && request.parts.rescan) co_await request.parts.rescan();
  co_return request.Reply(EncodeManifests(request.parts.manifests()));
}

Task<Status> GetEvents(const Request& request) {
  const Result<PodFilter> filter = FilterOf(request);
  if (!filter) co_return filter.error();
  if (request.Has("watch")) {
    co_await FollowEvents(request, *filter);
  } else {
    request.exchange.Respond(200, "{\"items\":[" + Join(PastEvents(request.timeline, *filter), ",") + "]}\n",
                             kJsonType);
  }
  co_return Status();
}

Task<Status> GetUsage(const Request& request) {
  const Result<PodFilter> filter = FilterOf(request);
  if (!filter) co_return filter.error();
  Result<NodeUsage> usage = co_await request.parts.stats.Gather(/*with_rates=*/true);
  if (!usage) co_return usage.error();
  std::erase_if(usage->pods, [&](const PodUsage& pod) { return !filter->Admits(pod.pod->FullName()); });
  if (usage->pods.empty() && !filter->pods.empty())
    co_return Error{"no container of that pod is running", Code::kNotFound};
  co_return request.Reply(EncodeUsage(*usage, request.parts.node));
}

Task<Status> GetConfig(const Request& request) {
  request.exchange.Respond(200, request.parts.settings.effective_json + '\n', kJsonType);
  co_return Status();
}

Task<Status> PutLogLevel(const Request& request) {
  const std::optional<log::Level> level = log::ParseLevel(Trim(request.exchange.request().body));
  if (!level) co_return Error{"the log level must be debug, info, warn or error", Code::kInvalid};
  log::SetLevel(*level);
  co_return request.Reply(json::object{{"logLevel", log::Name(*level)}});
}

}  // namespace podloop::debug
