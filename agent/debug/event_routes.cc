#include <algorithm>

#include "agent/debug/routes.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

// A listener that falls this far behind is dropped.
constexpr size_t kBacklogBytes = 256 << 10;
constexpr size_t kPieceBytes = 32 << 10;

// Which events a request is for.
class EventFilter {
 public:
  static Result<EventFilter> Of(const Request& request) {
    EventFilter filter(request);
    if (const std::string_view since = request.Get("since"); !since.empty()) {
      const std::optional<Duration> ago = ParseDuration(since);
      const std::optional<WallTime> time = ago > 0s ? request.parts.loop.WallNow() - *ago : ParseTime(since);
      if (!time) return Error{"`since` must be a duration such as 10m, or an RFC 3339 time", Code::kInvalid};
      filter.since_ = *time;
    }
    if (request.Get("pod").empty()) return filter;
    const Survey survey = request.Look();
    const Result<PodName> pod = survey.Resolve(request.Get("namespace"), request.Get("pod"));
    if (!pod) return pod.error();
    filter.pod_ = *pod;
    // Of a pod that went before the agent started, only the stored events know the namespace.
    filter.any_namespace_ = request.Get("namespace").empty() && !survey.Has(*pod) && survey.TimelineOf(*pod).empty();
    return filter;
  }

  WallTime since() const { return since_; }

  bool Admits(std::string_view pod, std::string_view app) const {
    if (!request_->Get("app").empty()) return app == request_->Get("app");
    const std::string_view ns = pod.substr(0, pod.find('/'));
    if (!pod_) return pod.empty() || request_->Lists(ns, app);
    if (pod.empty() || (ns != pod_->ns && !any_namespace_)) return false;
    const std::string_view name = pod.substr(ns.size() + 1);
    return name == pod_->name || name == pod_->name + "-" + request_->parts.node.name;
  }

 private:
  explicit EventFilter(const Request& request) : request_(&request) {}

  const Request* request_;
  WallTime since_;
  std::optional<PodName> pod_;
  bool any_namespace_ = false;
};

std::vector<NodeEvent> RecentEvents(const Timeline& timeline, const EventFilter& filter) {
  std::vector<NodeEvent> events;
  const auto take = [&](const std::string& pod, const std::string& key) {
    for (TimelineEntry& entry : timeline.Of(key)) {
      if (entry.at >= filter.since() && filter.Admits(pod, entry.event.app)) events.push_back({pod, std::move(entry)});
    }
  };
  for (const std::string& pod : timeline.Pods()) take(pod, pod);
  for (const std::string& app : timeline.Apps()) take("", Timeline::KeyOfApp(app));
  take("", "");
  return events;
}

// The journal and the timelines fold repeats each in their own way, and the journal keeps whole milliseconds.
bool TellTheSame(const NodeEvent& stored, const NodeEvent& recent) {
  const Event& one = stored.entry.event;
  const Event& other = recent.entry.event;
  return one.kind == other.kind && one.reason == other.reason && one.container == other.container &&
         one.app == other.app && (one.message == other.message || other.failed_probe) &&
         stored.entry.first_at <= recent.entry.at + 5ms && recent.entry.first_at <= stored.entry.at + 5ms;
}

// Oldest first. Whatever the timelines still have is told as they have it.
std::vector<NodeEvent> Merged(std::vector<NodeEvent> stored, std::vector<NodeEvent> recent) {
  std::map<std::string_view, std::vector<const NodeEvent*>> recent_by_pod;
  for (const NodeEvent& event : recent) recent_by_pod[event.pod].push_back(&event);
  std::erase_if(stored, [&](const NodeEvent& event) {
    const auto found = recent_by_pod.find(event.pod);
    return found != recent_by_pod.end() &&
           std::ranges::any_of(found->second, [&](const NodeEvent* other) { return TellTheSame(event, *other); });
  });
  std::multimap<WallTime, NodeEvent*> by_time;
  for (std::vector<NodeEvent>* events : {&stored, &recent}) {
    for (NodeEvent& event : *events) by_time.emplace(event.entry.at, &event);
  }
  std::vector<NodeEvent> merged;
  merged.reserve(by_time.size());
  for (const auto& [time, event] : by_time) merged.push_back(std::move(*event));
  return merged;
}

Task<std::vector<NodeEvent>> StoredEvents(const Request& request, const EventFilter& filter) {
  // The page asks each second, and should not read the disk for it.
  if (request.journal == nullptr || (!request.for_root && request.Get("since").empty())) co_return {};
  const auto wanted = [&](const NodeEvent& event) { return filter.Admits(event.pod, event.entry.event.app); };
  // A state disk that hangs is when the recent events matter most.
  Outcome<std::vector<NodeEvent>> stored =
      co_await WithTimeout(request.parts.loop, 5s, request.journal->Read(filter.since(), wanted));
  if (!stored) request.exchange.AddHeader(kNoteHeader, "The state disk does not answer: stored events are left out.");
  co_return std::move(stored).value_or(std::vector<NodeEvent>());
}

// In pieces, so that the text of them all is never held.
Task<Status> SendEvents(HttpExchange& exchange, std::vector<NodeEvent> events, std::string_view separator) {
  std::string piece;
  for (const NodeEvent& event : events) {
    if (&event != events.data()) piece += separator;
    piece += JsonLine(EncodeEvent(event.pod, event.entry));
    if (piece.size() < kPieceBytes && &event != &events.back()) continue;
    const Status sent = co_await exchange.Write(piece);
    if (!sent) co_return sent;
    piece.clear();
  }
  co_return Status();
}

Task<> FollowEvents(const Request& request, const EventFilter& filter, std::vector<NodeEvent> past) {
  Loop& loop = request.parts.loop;
  std::string backlog;
  bool overrun = false;
  Condition arrived(loop);
  const Subscription listening = request.parts.recorder.Subscribe([&](const Pod* pod, const Event& event) {
    const std::string name = pod != nullptr ? pod->FullName() : "";
    if (overrun || !filter.Admits(name, pod != nullptr ? AppOf(*pod) : event.app)) return;
    TimelineEntry entry{loop.WallNow(), loop.WallNow(), 1, event};
    if (pod != nullptr) entry.event.app = AppOf(*pod);
    backlog += JsonLine(EncodeEvent(name, entry));
    overrun = backlog.size() > kBacklogBytes;
    arrived.Notify();
  });
  Status sent = co_await request.exchange.BeginStream(200, kJsonLines);
  if (sent) sent = co_await SendEvents(request.exchange, std::move(past), "");
  while (sent && !overrun) {
    if (backlog.empty()) co_await arrived.Wait();
    const std::string lines = std::exchange(backlog, {});
    if (!overrun && !lines.empty()) sent = co_await request.exchange.Write(lines);
  }
  request.exchange.Abort();
}

}  // namespace

Task<Status> GetEvents(const Request& request) {
  const Result<EventFilter> filter = EventFilter::Of(request);
  if (!filter) co_return filter.error();
  std::vector<NodeEvent> events = co_await StoredEvents(request, *filter);
  events = Merged(std::move(events), RecentEvents(request.timeline, *filter));
  if (request.Has("watch")) {
    co_await FollowEvents(request, *filter, std::move(events));
    co_return Status();
  }
  Status sent = co_await request.exchange.BeginStream(200, kJsonType);
  if (sent) sent = co_await request.exchange.Write(R"({"items":[)");
  if (sent) sent = co_await SendEvents(request.exchange, std::move(events), ",");
  if (sent) sent = co_await request.exchange.Write("]}\n");
  co_return Status();
}

}  // namespace podloop::debug
