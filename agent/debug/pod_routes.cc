#include <fmt/core.h>

#include <algorithm>

#include "agent/debug/changes.h"
#include "agent/debug/closer_look.h"
#include "agent/debug/label_selector.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

json::value PodObject(const Facts& facts) { return EncodeRedactedPod(*facts.view->pod, facts.view->status); }

// Leaves out what changes with the clock alone.
uint64_t Gist(const json::value& summary) {
  const JsonView pod(summary);
  std::string gist =
      fmt::format("{} {} {} {} {}", pod["uid"].Text(), pod["status"].Text(), pod["readyContainers"].Int(),
                  pod["restarts"].Int(), json::serialize(pod["ips"].Value()));
  for (const JsonView finding : pod["why"].Items()) gist += finding["reason"].Text();
  return Fingerprint(gist);
}

std::string ChangedPods(const Request& request, std::map<PodName, uint64_t>& shown) {
  const Survey survey = request.Look();
  const Result<std::vector<PodName>> pods = SelectedPods(request, survey);
  if (!pods) return "";
  const bool objects = request.for_root && request.Has("objects");
  std::string lines;
  std::map<PodName, uint64_t> present;
  for (const PodName& name : *pods) {
    const json::value pod = objects ? PodObject(survey.FactsOf(name)) : EncodeSummary(survey.FactsWithRevisionOf(name));
    present[name] = objects ? Fingerprint(json::serialize(pod)) : Gist(pod);
    if (const auto before = shown.extract(name); !before || before.mapped() != present[name]) lines += JsonLine(pod);
  }
  for (const auto& [name, gist] : shown) {
    if (!objects) lines += JsonLine(EncodeWhy(survey.FactsOf(name)));
  }
  shown = std::move(present);
  return lines;
}

Task<> WatchPods(const Request& request) {
  Changes changes(request);
  std::map<PodName, uint64_t> shown;
  Status sent = co_await request.exchange.BeginStream(200, kJsonLines);
  while (sent) {
    const std::string lines = ChangedPods(request, shown);
    if (!lines.empty()) sent = co_await request.exchange.Write(lines);
    co_await changes.Next(50ms + 1ms * static_cast<int>(shown.size()));
  }
}

// Pod by pod, so that no tree of them all is ever held.
Status ReplyWithList(const Request& request, std::string body, const std::function<json::value(const Facts&)>& encode) {
  const Survey survey = request.Look();
  const Result<std::vector<PodName>> pods = SelectedPods(request, survey);
  if (!pods) return pods.error();
  for (const PodName& name : *pods)
    body += (&name == &pods->front() ? "" : ",") + JsonLine(encode(survey.FactsWithRevisionOf(name)));
  request.exchange.Respond(200, std::move(body) + "]}\n", kJsonType);
  return {};
}

// What a person would have written, for a diff.
json::value ManifestOf(const Pod& pod) {
  StringMap annotations = pod.annotations;
  std::erase_if(annotations, [](const auto& entry) { return entry.first.starts_with("kubernetes.io/config."); });
  json::object metadata{{"name", pod.manifest_name}};
  if (!pod.labels.empty()) metadata["labels"] = ToJson(pod.labels);
  if (!annotations.empty()) metadata["annotations"] = ToJson(annotations);
  Result<json::value> spec = ParseJson(pod.spec_json);
  return json::object{{"metadata", std::move(metadata)}, {"spec", spec ? std::move(*spec) : json::value()}};
}

Result<ReleaseReport> ReleaseOf(const Request& request, const PodName& name) {
  const Survey survey = request.Look();
  Facts facts = survey.FactsOf(name);
  if (facts.release) return std::move(*facts.release);
  if (!facts.view) return NoSuchPod(facts);
  if (const std::string_view app = AppOf(*facts.view->pod); !app.empty()) {
    return Error{fmt::format("{0} is a pod of the app {1}, which is released as a whole: `podloopctl {2} app/{1}`",
                             name.name, app, request.exchange.segments().back()),
                 Code::kInvalid};
  }
  return Error{fmt::format("{} is not a static pod, so podloop keeps no revisions of it", name.name), Code::kInvalid};
}

// Its app would stop it again at once.
Status CheckMayRun(const Request& request, const Pod& pod) {
  if (!pod.IsAppReplica()) return {};
  const std::optional<AppReport> app = request.parts.apps->Report(pod.origin);
  if (!app || app->state != AppReport::State::kStopped) return {};
  return Error{fmt::format("its app is stopped; `podloopctl start app/{}` starts it", pod.origin), Code::kInvalid};
}

enum class Intent { kRun, kStop };

Task<Status> ActOnPod(const Request& request, Intent intent, std::function<Task<Status>(PodUid)> act) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  // A timer may fire as the machine boots, before the loop has its pods.
  const auto is_on_its_way = [&] {
    const Survey survey = request.Look();
    const Facts facts = survey.FactsOf(*name);
    return !facts.view && IsExpected(facts);
  };
  for (int look = 0; look < 300 && is_on_its_way(); ++look) co_await Sleep(request.parts.loop, 100ms);
  const std::optional<PodView> view = request.Look().FactsOf(*name).view;
  if (!view) co_return NoSuchPod(request.Look().FactsOf(*name));
  if (const Status may = intent == Intent::kRun ? CheckMayRun(request, *view->pod) : Status(); !may) co_return may;
  const Status done = co_await act(view->pod->uid);
  if (!done) co_return done;
  co_return request.Reply(json::object{{"namespace", name->ns}, {"shortName", name->name}});
}

}  // namespace

Result<std::vector<PodName>> SelectedPods(const Request& request, const Survey& survey) {
  const Result<LabelSelector> selector = LabelSelector::Parse(request.Get("labelSelector"));
  if (!selector) return selector.error();
  std::vector<PodName> pods = survey.Pods();
  if (request.Get("pod").empty()) {
    std::erase_if(pods, [&](const PodName& pod) { return !request.Lists(pod.ns, AppOf(*survey.Find(pod))); });
  } else {
    const Result<PodName> only = survey.Resolve(request.Get("namespace"), request.Get("pod"));
    if (!only) return only.error();
    std::erase_if(pods, [&](const PodName& pod) { return pod != *only; });
    if (pods.empty() && !request.Has("watch")) return NoSuchPod(survey.FactsOf(*only));
  }
  std::erase_if(pods, [&](const PodName& pod) { return !selector->Matches(survey.Find(pod)->labels); });
  return pods;
}

Task<Result<PodName>> FreshTarget(const Request& request) {
  const DebugParts& parts = request.parts;
  if (!request.for_root || !parts.rescan) co_return request.Target();
  co_await parts.rescan();
  Result<PodName> name = request.Target();
  if (!name || name->lacks_manifest) co_return name;
  co_await parts.releases.Settle(name->Text());
  for (int look = 0; look < 20 && !HasArrived(request.Look().FactsOf(*name)); ++look) co_await Sleep(parts.loop, 10ms);
  co_return name;
}

Error NoSuchPod(const Facts& facts) {
  const Finding finding = Explain(facts).front();
  if (finding.reason == "NotFound") return {finding.cause + " " + finding.next, Code::kNotFound};
  return {fmt::format("Pod {} is absent. {} `{}` says more.", facts.name, finding.cause, Command(facts, "why")),
          Code::kNotFound};
}

Task<Status> GetPods(const Request& request) {
  if (!request.Has("watch")) co_return ReplyWithList(request, R"({"items":[)", EncodeSummary);
  if (const auto selector = LabelSelector::Parse(request.Get("labelSelector")); !selector) co_return selector.error();
  co_await WatchPods(request);
  co_return Status();
}

Task<Status> GetPodObjects(const Request& request) {
  co_return ReplyWithList(request, R"({"apiVersion":"v1","kind":"List","items":[)", PodObject);
}

Task<Status> GetPod(const Request& request) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  CloserLook look = co_await LookCloser(request, *name);
  const Survey survey = request.Look();
  const Facts facts = With(survey.FactsWithRevisionOf(*name), std::move(look));
  if (!facts.view) co_return NoSuchPod(facts);
  co_return request.Reply(EncodeDetail(facts, survey.TimelineOf(*name)));
}

Task<Status> GetWhy(const Request& request) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  CloserLook look = co_await LookCloser(request, *name);
  co_return request.Reply(EncodeWhy(With(request.Look().FactsOf(*name), std::move(look))));
}

Task<Status> GetHistory(const Request& request) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  const Result<ReleaseReport> release = ReleaseOf(request, *name);
  if (!release) co_return release.error();
  const std::vector<ExitEvidence> evidence = co_await request.parts.releases.LoadEvidence(name->Text());
  json::array items;
  for (const Revision& revision : release->revisions) {
    const Result<PodPtr> pod = co_await request.parts.releases.LoadRevision(name->Text(), revision.number);
    json::object item = EncodeRevision(revision, evidence);
    item["manifest"] = pod ? ManifestOf(**pod) : json::value();
    items.push_back(std::move(item));
  }
  if (release->wanted && std::ranges::count(release->revisions, release->wanted_revision, &Revision::number) == 0) {
    json::object staged = EncodeRevision({.number = release->wanted_revision}, {});
    staged["manifest"] = ManifestOf(*release->wanted);
    items.push_back(std::move(staged));
  }
  co_return request.Reply(json::object{{"namespace", name->ns},
                                       {"shortName", name->name},
                                       {"release", EncodeRelease(*release)},
                                       {"items", std::move(items)}});
}

Task<Status> PostRestart(const Request& request) {
  return ActOnPod(request, Intent::kRun, [&pods = request.parts.pods](PodUid uid) {
    return pods.Restart(std::move(uid), "podloopctl restart");
  });
}

Task<Status> PostStop(const Request& request) {
  return ActOnPod(request, Intent::kStop,
                  [&pods = request.parts.pods](PodUid uid) { return pods.Stop(std::move(uid)); });
}

Task<Status> PostStart(const Request& request) {
  return ActOnPod(request, Intent::kRun,
                  [&pods = request.parts.pods](PodUid uid) { return pods.Start(std::move(uid)); });
}

Task<Status> PostRollback(const Request& request) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  if (const Result<ReleaseReport> release = ReleaseOf(request, *name); !release) co_return release.error();
  const Result<int> revision = co_await request.parts.releases.Rollback(name->Text());
  if (!revision) co_return revision.error();
  co_return request.Reply(json::object{{"namespace", name->ns}, {"shortName", name->name}, {"revision", *revision}});
}

}  // namespace podloop::debug
