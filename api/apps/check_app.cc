#include "api/apps/check_app.h"

#include <fmt/format.h>

#include "api/apps/check_references.h"
#include "api/apps/object_parts.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMaxNamesShown = 10;

void WarnOfIdleObjects(const std::string& kind, const IdleObjects& idle) {
  const size_t shown = std::min(idle.names.size(), kMaxNamesShown);
  const std::string more = shown < idle.names.size() ? fmt::format(" and {} more", idle.names.size() - shown) : "";
  const Cursor object = idle.first.Visit({}, kind);
  object["kind"].Warn(
      fmt::format("{} {}{} {} no effect here; {}", kind, fmt::join(std::span(idle.names).first(shown), ", "), more,
                  shown == 1 ? "has" : "have", idle.advice),
      Problem::Kind::kSkippedKind);
}

class AppChecker {
 public:
  explicit AppChecker(const AppObjects& objects) : objects_(objects) {
    for (const auto& [title, object] : objects.read) index_.Add(object.value);
  }

  void Check(const Cursor& object) {
    CheckReferences(object, index_);
    const std::string_view kind = object["kind"].Text();
    if (kind == "Service") CheckServiceAmongOthers(object);
    if (kind == "StatefulSet") CheckOrdinalNames(object);
    if (!WorkloadKindOf(object.view())) return;
    CountReplicas(object);
    CheckExclusiveHolding(object);
    ReserveHostPorts(object);
  }

 private:
  static Cursor CountOf(const Cursor& workload) {
    const Cursor spec = JobSpecOf(workload);
    return spec["replicas"] ? spec["replicas"] : spec["parallelism"] ? spec["parallelism"] : workload["kind"];
  }

  void CountReplicas(const Cursor& workload) {
    const bool had_room = replicas_ <= kMaxAppReplicas;
    replicas_ += PodsAtOnce(workload.view());
    if (!had_room || replicas_ <= kMaxAppReplicas) return;
    CountOf(workload).Fail(
        fmt::format("brings the app to {} replicas; an app may have at most {}", replicas_, kMaxAppReplicas));
  }

  void CheckExclusiveHolding(const Cursor& workload) const {
    const std::string holding = index_.ExclusiveHoldingOf(workload.view());
    // A Job's pods can take turns.
    if (holding.empty() || JobSpecOf(workload)["parallelism"]) return;
    const int64_t replicas = PodsAtOnce(workload.view());
    const Cursor strategy = StrategyOf(workload);
    if (replicas > 1) {
      CountOf(workload).Fail(fmt::format("must be at most 1, since only one pod on a machine can hold {}", holding));
    } else if (strategy["type"].Text() == "RollingUpdate" &&
               ScaledCount(strategy["rollingUpdate"]["maxSurge"].view(), replicas, true) > 0) {
      strategy.Warn(
          fmt::format("only one pod on a machine can hold {}, so the old pod stops before the new one starts{}",
                      holding, holding.starts_with("host port") ? "; to avoid the gap, use a Service" : ""));
    }
  }

  void ReserveHostPorts(const Cursor& workload) {
    const Cursor spec = TemplateOf(workload)["spec"];
    if (spec["restartPolicy"].Text() != "Always" || PodsAtOnce(workload.view()) == 0) return;
    for (const Cursor& container : spec["containers"].Each()) {
      for (const Cursor& port : container["ports"].Each()) {
        const Cursor number = port["hostPort"];
        if (!number) continue;
        Reserve(number, fmt::format("host {} {} {}", port["hostIP"].Text(), port["protocol"].Text(), number.Int()),
                ObjectTitle(workload.view()));
      }
    }
  }

  void CheckOrdinalNames(const Cursor& set) const {
    const std::string_view ns = set["metadata"]["namespace"].Text();
    const Cursor name = set["metadata"]["name"];
    const int64_t first = set["spec"]["ordinals"]["start"].Int();
    // Beyond the limit there is an error already.
    const int64_t count = replicas_ + PodsAtOnce(set.view()) > kMaxAppReplicas ? 0 : PodsAtOnce(set.view());
    for (int64_t ordinal = first; ordinal < first + count; ++ordinal) {
      const std::string pod = fmt::format("{}-{}", name.Text(), ordinal);
      if (index_.Find("Pod", ns, pod)) name.Fail(fmt::format("its pod {} has the name of a Pod of the app", pod));
    }
  }

  void CheckServiceAmongOthers(const Cursor& service) {
    if (!HasEffect(service.view(), objects_)) return;
    const Cursor spec = service["spec"];
    if (spec && !spec["selector"]) spec["selector"].Warn("is missing, so the Service leads to no pod");
    service["kind"].FailIf(++services_ == kMaxServices + 1,
                           fmt::format("is one Service too many; a machine may have at most {}", kMaxServices));
    const std::string title = ObjectTitle(service.view());
    for (const Cursor& port : spec["ports"].Each()) {
      if (const Cursor number = port["nodePort"]) Reserve(number, std::to_string(number.Int()), title);
    }
    if (const Cursor address = spec["clusterIP"]; address && address.Text() != "None") {
      Reserve(address, address.String(), title);
    }
  }

  void Reserve(const Cursor& at, std::string what, const std::string& title) {
    const std::string& holder = reserved_.emplace(std::move(what), title).first->second;
    if (holder != title) at.Fail("is also used by " + holder);
  }

  const AppObjects& objects_;
  ObjectIndex index_;
  int64_t replicas_ = 0;
  size_t services_ = 0;
  StringMap reserved_;  // Who has each host port, node port and Service address.
};

}  // namespace

void CheckApp(const AppObjects& objects) {
  AppChecker checker(objects);
  for (const auto& [title, object] : objects.read) checker.Check(object.place.Visit(object.value, title));
  for (const auto& [kind, idle] : objects.idle) WarnOfIdleObjects(kind, idle);
}

bool HasEffect(JsonView object, const AppObjects& objects) {
  if (object["kind"].Text() == "ServiceAccount") return static_cast<bool>(object["imagePullSecrets"]);
  // Its name would lead nowhere, and hide the hostAliases that are to take its place.
  return object["spec"]["selector"] || !objects.services_with_endpoints.contains(ObjectTitle(object));
}

}  // namespace podloop
