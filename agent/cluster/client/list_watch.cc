#include "agent/cluster/client/list_watch.h"

#include "base/log.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kWatchLifetime = 5min;
constexpr Duration kHealthyAfter = 2min;

std::string QueryOf(const Selection& selection) {
  return selection.path + "?fieldSelector=" + EscapeUrlPart(selection.field_selector);
}

// No resourceVersion is given, which makes it a consistent read. The kubelet starts from version 0, which a lagging
// server may answer with a past that lacks a running pod, or holds one that has moved to another node.
Task<Result<std::string>> ListPages(ApiServer& api, Selection selection, WatchHandler& handler, bool paged) {
  const std::string first = QueryOf(selection) + (paged ? fmt::format("&limit={}", selection.page_size) : "");
  handler.BeginList();
  for (std::string path = first;;) {
    bool begun = false;
    const auto listed = [&handler, &begun](JsonView item) {
      begun = true;
      handler.Listed(item);
    };
    const ApiServer::Answer answer = co_await (paged ? api.Get(path) : api.GetItems(path, listed));
    if (answer.Is(Code::kInvalid) && path != first) {  // The continue token has expired.
      co_return co_await ListPages(api, selection, handler, /*paged=*/false);
    }
    // On a slow link one answer outlasts the time limit at every attempt, while each page has a limit of its own.
    if (!answer && begun && selection.page_size == 0) {
      selection.page_size = 10;
      co_return co_await ListPages(api, selection, handler, /*paged=*/true);
    }
    if (!answer) co_return answer.error();
    const JsonView page(*answer);
    std::string version = page["metadata"]["resourceVersion"].String();
    if (version.empty() || !page["kind"].Text().ends_with("List")) co_return Error{"the answer is not a list"};
    for (const JsonView item : page["items"].Items()) handler.Listed(item);
    const std::string_view next = page["metadata"]["continue"].Text();
    if (next.empty()) {
      handler.EndList();
      co_return version;
    }
    path = first + "&continue=" + EscapeUrlPart(next);
  }
}

// Ends when only a new list can bring the copy up to date.
Task<> WatchFrom(ApiServer& api, Selection selection, WatchHandler& handler, std::string version) {
  Loop& loop = api.loop();
  const auto on_event = [&](std::string_view type, JsonView object) {
    if (type == "ADDED" || type == "MODIFIED") handler.Changed(object);
    if (type == "DELETED") handler.Deleted(object);
    if (const JsonView seen = object["metadata"]["resourceVersion"]) version = seen.String();
  };
  RetryDelay delay(800ms, 20s);
  for (;;) {
    const TimePoint began = loop.Now();
    const auto lifetime = std::chrono::duration_cast<Seconds>(kWatchLifetime + loop.Jitter(kWatchLifetime));
    const Status ended =
        co_await api.Watch(fmt::format("{}&watch=true&resourceVersion={}&allowWatchBookmarks=true&timeoutSeconds={}",
                                       QueryOf(selection), EscapeUrlPart(version), lifetime.count()),
                           on_event);
    if (!ended) log::Debug("watching {}: {}", selection.path, ended.error().message);
    // A server that was away may return with an older store, and would then wait in silence for our version.
    if (!ended && (!ended.Is(Code::kUnavailable) || !api.reachable())) co_return;
    if (ended && loop.Now() - began >= 1s) {
      delay.Reset();
    } else {
      co_await api.Pause(delay.Next(loop));
    }
  }
}

}  // namespace

uint64_t VersionOf(JsonView object) {
  return ParseNumber<uint64_t>(object["metadata"]["resourceVersion"].Text()).value_or(0);
}

Task<std::string> ListUntilHeard(ApiServer& api, Selection selection, WatchHandler& handler) {
  // The Node authorizer learns of a new pod a moment after we do, so the first retries come soon.
  RetryDelay delay(100ms, 20s);
  LastFailure failure;
  for (int failures = 1;; ++failures) {
    const Result<std::string> version = co_await ListPages(api, selection, handler, /*paged=*/selection.page_size > 0);
    if (version) co_return *version;
    handler.Failed(version.error());
    if (failures > 3 && api.reachable() && failure.IsNews(version.error())) {
      log::Warn("cannot list {} where {}: {}", selection.path, selection.field_selector, version.error().message);
    }
    co_await api.Pause(delay.Next(api.loop()));
  }
}

Task<> ListAndWatch(ApiServer& api, Selection selection, WatchHandler& handler) {
  RetryDelay delay(800ms, 20s);
  for (;;) {
    std::string version = co_await ListUntilHeard(api, selection, handler);
    const TimePoint listed = api.loop().Now();
    co_await WatchFrom(api, selection, handler, std::move(version));
    if (api.loop().Now() - listed > kHealthyAfter) delay.Reset();
    co_await api.Pause(delay.Next(api.loop()));
  }
}

}  // namespace podloop
