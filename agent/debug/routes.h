#pragma once

#include "agent/debug/encode.h"
#include "agent/debug/event_journal.h"
#include "agent/debug/recent_usage.h"
#include "agent/debug/survey.h"
#include "base/loop/async.h"
#include "base/net/http_server.h"

namespace podloop::debug {

inline constexpr std::string_view kJsonLines = "application/x-ndjson";
// What podloopctl tells its user beside an answer.
inline constexpr const char* kNoteHeader = "Podloop-Note";

// One request, and what its handler may use. It outlives the handler's task.
struct Request {
  const DebugParts& parts;
  const Timeline& timeline;
  HttpExchange& exchange;
  bool for_root = false;
  WallTime agent_started_at;
  int& pod_watchers;  // The requests that look at the pods again and again.
  EventJournal* journal = nullptr;
  RecentUsage* recent_usage = nullptr;  // Null for root, who gets a reading of its own.

  Survey Look() const { return {parts, timeline, for_root}; }
  std::string_view Get(std::string_view parameter) const { return exchange.query().Get(parameter); }
  bool Has(std::string_view flag) const { return Get(flag) == "true" || Get(flag) == "1"; }
  // The pod in /v1/pods/NAME/...
  Result<PodName> Target() const { return Look().Resolve(Get("namespace"), exchange.segments()[2]); }
  // With `apps`, an app's pods are listed whatever their namespace.
  bool Lists(std::string_view ns, std::string_view app) const {
    return Get("namespace").empty() || Get("namespace") == ns || (Has("apps") && !app.empty());
  }
  Status Reply(const json::value& body) const {
    exchange.Respond(200, JsonLine(body), kJsonType);
    return {};
  }
};

// The same once the files have been read again, so that an edit made just before the request counts.
Task<Result<PodName>> FreshTarget(const Request& request);
// With the reason, for a pod that is absent.
Error NoSuchPod(const Facts& facts);
// Those that `namespace` and `labelSelector` choose, or the one `pod`.
Result<std::vector<PodName>> SelectedPods(const Request& request, const Survey& survey);
// Fails, with the reason, on a node that runs no apps.
Result<AppDirectory*> AppsOf(const Request& request);

// A handler that fails has not begun its answer.
Task<Status> GetNode(const Request& request);
Task<Status> GetManifests(const Request& request);
Task<Status> GetEvents(const Request& request);
Task<Status> GetUsage(const Request& request);
Task<Status> GetConfig(const Request& request);
Task<Status> PutLogLevel(const Request& request);

Task<Status> GetPods(const Request& request);
Task<Status> GetPodObjects(const Request& request);
Task<Status> GetPod(const Request& request);
Task<Status> GetWhy(const Request& request);
Task<Status> GetWait(const Request& request);
Task<Status> GetWaitForAll(const Request& request);
Task<Status> GetHistory(const Request& request);
Task<Status> PostRestart(const Request& request);
Task<Status> PostStop(const Request& request);
Task<Status> PostStart(const Request& request);
Task<Status> PostRollback(const Request& request);

Task<Status> GetName(const Request& request);
Task<Status> GetApps(const Request& request);
Task<Status> GetApp(const Request& request);
Task<Status> GetAppWait(const Request& request);
Task<Status> GetAppRevision(const Request& request);
Task<Status> PostAppRelease(const Request& request);
Task<Status> PostAppRollback(const Request& request);
Task<Status> PostAppStop(const Request& request);
Task<Status> PostAppStart(const Request& request);
Task<Status> GetVolumes(const Request& request);
Task<Status> DeleteVolume(const Request& request);

Task<Status> GetLogs(const Request& request);
Task<Status> PostExec(const Request& request);
Task<Status> PostExecStream(const Request& request);

}  // namespace podloop::debug
