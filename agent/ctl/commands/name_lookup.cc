#include "agent/ctl/commands/name_lookup.h"

#include <fmt/core.h>

#include "agent/ctl/commands/presenting.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

bool HasPods(Client& client, const std::string& ns) {
  const auto pods = client.Get("/v1/pods?namespace=" + EscapeUrlPart(ns));
  return pods && !JsonView(*pods)["items"].Items().empty();
}

Result<std::optional<NamedWorkload>> LookUpWorkload(Client& client, const TypedName& name) {
  const Result<json::value> apps = client.Get("/v1/apps");
  if (!apps && apps.error().reason != Reason::kNone) return apps.error();
  return FindNamedWorkload(apps ? JsonView(*apps) : JsonView(), name);
}

Error NoPodNow(const Meaning& meaning) {
  return {fmt::format("{} has no pod now; `podloopctl apps {}` shows how it stands",
                      meaning.workload ? meaning.workload->Title() : "the app " + meaning.app, meaning.app)};
}

}  // namespace

Result<Meaning> LookUpName(Client& client, const TypedName& name, Prefer prefer) {
  using enum TypedName::Of;
  Meaning pod{name.as_pod};
  Meaning app{.app = name.name};
  if (name.of == kPod || name.name.empty()) return pod;
  const Query query{{{"namespace", name.as_pod.ns}}};
  const auto answer = client.Get(fmt::format("/v1/names/{}?{}", EscapeUrlPart(name.name), query.Text()));
  if (!answer) return answer.error();
  const JsonView known = *answer;
  const bool is_app = name.of != kWorkload && known["isApp"].Bool();
  const bool app_comes_first = name.of == kApp || known["appOfPod"].Text() == name.name;
  if (is_app && prefer == Prefer::kApp && (app_comes_first || !known["isPod"].Bool())) return app;
  if (known["isPod"].Bool()) return pod;
  if (name.of == kApp) return !is_app && HasPods(client, name.as_pod.ns) ? pod : app;

  const Result<std::optional<NamedWorkload>> workload = LookUpWorkload(client, name);
  if (!workload) return workload.error();
  if (*workload) return Meaning{.app = (*workload)->app, .workload = *workload};
  if (is_app) return app;
  if (name.of == kAnything || HasPods(client, name.as_pod.ns)) return pod;
  return Error{fmt::format("no app has a {} {}{}; `podloopctl apps -o wide` lists their workloads", name.kind,
                           name.name, name.ns.empty() ? "" : " in namespace " + name.ns)};
}

Result<std::vector<PodAddress>> PodsNamed(Client& client, const TypedName& name) {
  const Result<Meaning> meaning = LookUpName(client, name, Prefer::kPod);
  if (!meaning) return meaning.error();
  if (meaning->app.empty()) return std::vector{meaning->pod};
  const Result<json::value> list = client.Get("/v1/pods");
  if (!list) return list.error();
  std::vector<JsonView> pods;
  for (const JsonView pod : JsonView(*list)["items"].Items()) {
    if (meaning->workload ? meaning->workload->Has(pod) : pod["app"].Text() == meaning->app) pods.push_back(pod);
  }
  if (!pods.empty()) return StayingPods(pods);
  const Result<json::value> app = client.Get(AppRoute(meaning->app));
  return app ? NoPodNow(*meaning) : app.error();
}

Result<PodAddress> OnePodNamed(Client& client, const TypedName& name) {
  const Result<Meaning> meaning = LookUpName(client, name, Prefer::kPod);
  if (!meaning) return meaning.error();
  if (meaning->app.empty()) return meaning->pod;
  if (!meaning->workload) {
    const Result<json::value> app = client.Get(AppRoute(meaning->app));
    if (!app) return app.error();
    return Error{fmt::format("{0} is an app; name one of its workloads or pods, which `podloopctl apps {0}` lists",
                             meaning->app)};
  }
  const NamedWorkload& workload = *meaning->workload;
  const Result<json::value> pods = client.Get("/v1/pods?namespace=" + EscapeUrlPart(workload.ns));
  if (!pods) return pods.error();
  const std::string best = BestPodOf(workload, *pods);
  if (best.empty()) return NoPodNow(*meaning);
  if (workload.pods.size() > 1) {
    Note(fmt::format("{} has {}; this is {}", workload.Title(),
                     words::Count(static_cast<int64_t>(workload.pods.size()), "pod"), best));
  }
  return PodAddress{workload.ns, best};
}

}  // namespace podloop::ctl
