#include <fmt/core.h>

#include <algorithm>

#include "agent/debug/routes.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"
#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"

namespace podloop::debug {
namespace {

// `why` must answer most of all when the runtime or the disk does not.
constexpr Duration kLookLimit = 1s;
constexpr Duration kAppearanceLimit = 5s;
// More of them share the same time, so that a crowd cannot fill the loop.
constexpr int kWatchersAtFullPace = 8;

// Wakes a watcher when a pod may have changed, at a pace that a busy node can bear.
class Changes {
 public:
  explicit Changes(const Request& request)
      : loop_(request.parts.loop),
        watchers_(request.pod_watchers),
        changed_(loop_),
        statuses_(request.parts.statuses.OnChange([this](const PodUid&) { Note(); })),
        events_(request.parts.recorder.Subscribe([this](const Pod*, const Event&) { Note(); })) {
    ++watchers_;
  }
  ~Changes() { --watchers_; }

  // Releases and files change without a word, so it looks each second in any case.
  Task<> Next(Duration pause) {
    co_await Sleep(loop_, pause * (1 + watchers_ / kWatchersAtFullPace));
    if (!pending_) co_await changed_.WaitFor(1s);
    pending_ = false;
  }

 private:
  void Note() {
    pending_ = true;
    changed_.Notify();
  }

  Loop& loop_;
  int& watchers_;
  bool pending_ = false;
  Condition changed_;
  Subscription statuses_;
  Subscription events_;
};

// What facts gain from the disk and the runtime.
struct CloserLook {
  std::vector<MovedTag> moved_tags;
  std::vector<ExitEvidence> evidence;
  StringMap last_words;
};

Task<> FindMovedTags(const DebugParts& parts, PodPtr pod, ObservedPod observed, CloserLook& look) {
  for (const Container& container : pod->spec.containers) {
    const Instance* instance = observed.Newest(container.name);
    if (instance == nullptr || instance->state != InstanceState::kRunning || instance->image_id.empty()) continue;
    const Result<cri::Image> image = co_await TrackedRuntime(parts.runtime, parts.calls).ImageStatus(container.image);
    // Runtimes name a container's image by its id or by one of its digests.
    const auto same = [&](const std::string& name) {
      return name.ends_with(instance->image_id.substr(instance->image_id.rfind(':') + 1));
    };
    if (!image || same(image->id) || std::ranges::any_of(image->digests, same)) continue;
    look.moved_tags.push_back({container.name, container.image, instance->image_id, image->id});
  }
}

Task<> ReadLastWords(const DebugParts& parts, PodName name, PodPtr pod, ObservedPod observed, CloserLook& look) {
  if (!name.from_cluster) look.evidence = co_await parts.releases.LoadEvidence(name.Text());
  for (const Instance& instance : observed.instances) {
    if (instance.state != InstanceState::kExited || look.last_words.contains(instance.name)) continue;
    const std::string path = LogFile(parts.settings.paths, *pod, instance.name, instance.attempt);
    std::string said = co_await Offload(parts.loop, [path] { return LastLogLines(path, 10, 2048); });
    const auto kept = std::ranges::find(look.evidence, instance.id, &ExitEvidence::id);
    look.last_words[instance.name] = said.empty() && kept != look.evidence.end() ? kept->log : std::move(said);
  }
}

Task<CloserLook> LookCloser(const Request& request, PodName name) {
  PodPtr pod;
  ObservedPod observed;
  {
    const Survey survey = request.Look();
    const Facts facts = survey.FactsOf(name);
    // While an earlier version is there, the wanted one has no containers.
    if (const auto& view = facts.earlier ? facts.earlier : facts.view; view && view->observed != nullptr) {
      pod = view->pod;
      observed = *view->observed;
    }
  }
  CloserLook look;
  const DebugParts& parts = request.parts;
  if (pod && parts.runtime_health.problem.empty()) {
    co_await WithTimeout(parts.loop, kLookLimit, FindMovedTags(parts, pod, observed, look));
  }
  if (request.for_root)
    co_await WithTimeout(parts.loop, 3 * kLookLimit, ReadLastWords(parts, name, pod, observed, look));
  co_return look;
}

Facts With(Facts facts, CloserLook look) {
  facts.moved_tags = std::move(look.moved_tags);
  facts.evidence = std::move(look.evidence);
  facts.last_words = std::move(look.last_words);
  return facts;
}

// Those in the namespace asked for, or the one pod asked for.
Result<std::vector<PodName>> Selected(const Request& request, const Survey& survey) {
  const std::string_view ns = request.Get("namespace");
  std::vector<PodName> pods = survey.Pods();
  if (request.Get("pod").empty()) {
    std::erase_if(pods, [&](const PodName& pod) { return !ns.empty() && pod.ns != ns; });
    return pods;
  }
  const Result<PodName> only = survey.Resolve(ns, request.Get("pod"));
  if (!only) return only.error();
  std::erase_if(pods, [&](const PodName& pod) { return pod != *only; });
  if (pods.empty() && !request.Has("watch")) return NoSuchPod(survey.FactsOf(*only));
  return pods;
}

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
  const Result<std::vector<PodName>> pods = Selected(request, survey);
  if (!pods) return "";
  const bool objects = request.for_root && request.Has("objects");
  std::string lines;
  std::map<PodName, uint64_t> present;
  for (const PodName& name : *pods) {
    const json::value pod = objects ? PodObject(survey.FactsOf(name)) : EncodeSummary(survey.FactsOf(name));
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
  const Result<std::vector<PodName>> pods = Selected(request, survey);
  if (!pods) return pods.error();
  for (const PodName& name : *pods)
    body += (&name == &pods->front() ? "" : ",") + JsonLine(encode(survey.FactsOf(name)));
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
  return Error{fmt::format("{} is not a static pod, so podloop keeps no revisions of it", name.name), Code::kInvalid};
}

}  // namespace

Task<Result<PodName>> FreshTarget(const Request& request) {
  const DebugParts& parts = request.parts;
  if (!request.for_root || !parts.rescan) co_return request.Target();
  co_await parts.rescan();
  Result<PodName> name = request.Target();
  if (!name || name->from_cluster) co_return name;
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
  const Facts facts = With(survey.FactsOf(*name), std::move(look));
  if (!facts.view) co_return NoSuchPod(facts);
  co_return request.Reply(EncodeDetail(facts, survey.TimelineOf(*name)));
}

Task<Status> GetWhy(const Request& request) {
  const Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  CloserLook look = co_await LookCloser(request, *name);
  co_return request.Reply(EncodeWhy(With(request.Look().FactsOf(*name), std::move(look))));
}

Task<Status> GetWait(const Request& request) {
  using enum Progress::State;
  if (request.Get("for") != "ready" && request.Get("for") != "finished") {
    co_return Error{"`for` must be ready or finished", Code::kInvalid};
  }
  const Goal goal = request.Get("for") == "ready" ? Goal::kReady : Goal::kFinished;
  Result<PodName> name = co_await FreshTarget(request);
  if (!name) co_return name.error();
  Changes changes(request);
  TimePoint last_seen = request.parts.loop.Now();
  std::string shown;
  for (Status sent = co_await request.exchange.BeginStream(200, kJsonLines); sent; co_await changes.Next(20ms)) {
    Progress progress = Judge(request.Look().FactsOf(*name), goal);
    if (progress.state != kAbsent) last_seen = request.parts.loop.Now();
    if (progress.state == kAbsent) {
      // It may turn up in another namespace, or from the cluster.
      if (Result<PodName> again = request.Target()) name = std::move(again);
      if (request.parts.loop.Now() - last_seen > kAppearanceLimit) progress.state = kHopeless;
    }
    const bool last = progress.state == kReached || progress.state == kHopeless || request.Has("once");
    if (last && progress.finding.tone == Tone::kBad) {
      CloserLook look = co_await LookCloser(request, *name);
      Finding closer = Judge(With(request.Look().FactsOf(*name), std::move(look)), goal).finding;
      if (closer.reason == progress.finding.reason) progress.finding = std::move(closer);
    }
    const std::string line = JsonLine(EncodeProgress(*name, progress));
    if (line != std::exchange(shown, line)) sent = co_await request.exchange.Write(line);
    if (last) break;
  }
  co_return Status();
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
  const Status restarted = co_await request.parts.pods.Restart(view->pod->uid, "podloopctl restart");
  if (!restarted) co_return restarted;
  co_return request.Reply(json::object{{"namespace", name->ns}, {"shortName", name->name}});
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
