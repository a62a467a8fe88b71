#include "agent/plugins/csi/expansion.h"

#include <fmt/core.h>

#include <array>

#include "agent/plugins/csi/secrets.h"
#include "api/reason.h"
#include "base/net/url.h"

namespace podloop::csi {
namespace {

constexpr auto kResizeConditions = std::to_array<std::string_view>(
    {"Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError"});

Quantity StorageIn(JsonView resources) {
  const Result<Quantity> amount = Quantity::Parse(resources["storage"].Text());
  return amount ? *amount : Quantity();
}

// The version keeps it from undoing what the resizer has written since.
json::object ClaimPatch(JsonView claim, json::object status) {
  json::object patch{{"status", std::move(status)}};
  patch["metadata"].emplace_object()["resourceVersion"] = claim["metadata"]["resourceVersion"].Value();
  return patch;
}

json::object WithResizeState(json::value state) {
  json::object status;
  status["allocatedResourceStatuses"].emplace_object()["storage"] = std::move(state);
  return status;
}

}  // namespace

std::optional<Growth> GrowthDue(JsonView claim, JsonView volume, Quantity known) {
  const JsonView status = claim["status"];
  const Quantity disk = StorageIn(volume["spec"]["capacity"]);
  const Quantity reported = StorageIn(status["capacity"]);
  if (disk > reported) {
    const std::string_view state = status["allocatedResourceStatuses"]["storage"].Text();
    const Quantity allocated = StorageIn(status["allocatedResources"]);
    if (state.empty() && allocated == Quantity()) return Growth{.size = disk, .has_state = false};
    if (state != "NodeResizePending" && state != "NodeResizeInProgress") return std::nullopt;
    return Growth{allocated > Quantity() ? allocated : disk};
  }
  const std::vector<std::string> modes = claim["spec"]["accessModes"].Strings();
  const bool on_each_node = std::ranges::count(modes, "ReadWriteMany") > 0 &&
                            !claim["metadata"]["annotations"]["volume.kubernetes.io/node-expansion-not-required"];
  if (on_each_node && known > Quantity() && reported > known) return Growth{.size = reported, .reports = false};
  return std::nullopt;
}

json::object GrownPatch(JsonView claim, const Growth& growth) {
  json::object status = growth.has_state ? WithResizeState(nullptr) : json::object();
  if (claim["status"]["allocatedResourceStatuses"].Members().size() == 1 && growth.has_state)
    status["allocatedResourceStatuses"] = nullptr;
  status["capacity"].emplace_object()["storage"] = growth.size.String();
  json::array ended;
  for (const JsonView condition : claim["status"]["conditions"].Items()) {
    if (std::ranges::count(kResizeConditions, condition["type"].Text()) > 0)
      ended.push_back(json::object{{"type", condition["type"].Value()}, {"$patch", "delete"}});
  }
  if (!ended.empty()) status["conditions"] = std::move(ended);
  return ClaimPatch(claim, std::move(status));
}

json::object FailedGrowthPatch(JsonView claim, const Growth& growth, const rpc::Failure& failure, WallTime now) {
  using enum rpc::StatusCode;
  const bool infeasible =
      failure.status == kInvalidArgument || failure.status == kOutOfRange || failure.status == kNotFound;
  json::object status = infeasible && growth.has_state ? WithResizeState("NodeResizeInfeasible") : json::object();
  json::object condition{{"type", "NodeResizeError"}, {"status", "True"}, {"message", failure.error.message}};
  const auto is_that = [](JsonView old) { return old["type"].Text() == "NodeResizeError"; };
  if (std::ranges::none_of(claim["status"]["conditions"].Items(), is_that))
    condition["lastTransitionTime"] = FormatTime(now);
  status["conditions"].emplace_array().push_back(std::move(condition));
  return ClaimPatch(claim, std::move(status));
}

Task<> Expansion::GrowIfDue(DriverPtr driver, UsePtr use, Terms terms, bool in_use) {
  if (use->claim_name.empty() || use->read_only || !terms.capabilities.contains(Capability::kExpand)) co_return;
  refused_in_use_ &= in_use;
  if (refused_in_use_) co_return;
  // What cannot be read now is read at the pod's next sync.
  const ApiServer::Answer claim = co_await api_.Get(CorePath(use->pod->ns, "persistentvolumeclaims", use->claim_name));
  if (!claim || JsonView(*claim)["spec"]["volumeName"].Text() != use->target.name) co_return;
  const ApiServer::Answer volume = co_await api_.Get("/api/v1/persistentvolumes/" + EscapeUrlPart(use->target.name));
  if (!volume) co_return;
  if (known_ == Quantity()) known_ = StorageIn(JsonView(*claim)["status"]["capacity"]);
  const std::optional<Growth> growth = GrowthDue(*claim, *volume, known_);
  if (!growth) co_return;

  const Status grown = co_await Grow(driver, use, std::move(terms), *claim, *growth);
  const std::string subject = fmt::format("for volume \"{}\"", use->target.name);
  if (grown) {
    failure_.Clear();
    const std::string message = fmt::format("MountVolume.NodeExpandVolume succeeded {} {}", subject, node_name_);
    co_await Announce(use, *claim, {Event::Kind::kNormal, "FileSystemResizeSuccessful", message});
  } else if (failure_.IsNews(grown.error())) {
    const std::string message = fmt::format("NodeExpandVolume failed {} : {}", subject, grown.error().message);
    co_await Announce(use, *claim, {Event::Kind::kWarning, std::string(Name(Reason::kVolumeResizeFailed)), message});
  }
}

Task<Status> Expansion::Grow(DriverPtr driver, UsePtr use, Terms terms, json::value claim, Growth growth) {
  const std::string path = CorePath(use->pod->ns, "persistentvolumeclaims", use->claim_name) + "/status";
  const Result<StringMap> secrets = co_await ReadSecret(api_, use->source.expand_secret, use->pod);
  if (!secrets) co_return secrets.error();
  if (growth.reports && growth.has_state) {
    const ApiServer::Answer marked =
        co_await api_.Send("PATCH", path, ClaimPatch(claim, WithResizeState("NodeResizeInProgress")));
    if (!marked) co_return marked.error();
    claim = *marked;
  }
  const auto answer = co_await driver->Call(kExpand, ExpandRequest(*use, terms, layout_, *secrets, growth.size.Value()),
                                            ValuesOf(*secrets));
  if (answer) {
    known_ = growth.size;
    if (!growth.reports) co_return Status();
    const ApiServer::Answer reported = co_await api_.Send("PATCH", path, GrownPatch(claim, growth));
    co_return reported ? Status() : reported.error();
  }
  refused_in_use_ = answer.status() == rpc::StatusCode::kFailedPrecondition;
  // Internal proves nothing of the outcome, but it is how most drivers report that resizing failed.
  const bool answered = IsFinal(answer.failure()) || answer.status() == rpc::StatusCode::kInternal;
  if (growth.reports && answered && !refused_in_use_) {
    std::ignore =
        co_await api_.Send("PATCH", path, FailedGrowthPatch(claim, growth, answer.failure(), api_.loop().WallNow()));
  }
  co_return answer.error();
}

// On the pod and on the claim.
Task<> Expansion::Announce(UsePtr use, json::value claim, Event event) {
  recorder_.Send(use->pod.get(), event);
  const std::string now = FormatTime(api_.loop().WallNow());
  json::object body{{"apiVersion", "v1"},
                    {"kind", "Event"},
                    {"reason", event.reason},
                    {"message", event.message},
                    {"type", event.kind == Event::Kind::kWarning ? "Warning" : "Normal"},
                    {"count", 1},
                    {"firstTimestamp", now},
                    {"lastTimestamp", now}};
  body["metadata"].emplace_object()["generateName"] = use->claim_name + "-";
  body["source"] = {{"component", "kubelet"}, {"host", node_name_}};
  body["involvedObject"] = {{"apiVersion", "v1"},
                            {"kind", "PersistentVolumeClaim"},
                            {"namespace", use->pod->ns},
                            {"name", use->claim_name},
                            {"uid", JsonView(claim)["metadata"]["uid"].Value()}};
  std::ignore = co_await api_.Send("POST", CorePath(use->pod->ns, "events"), body, ApiServer::Traffic::kEvents);
}

}  // namespace podloop::csi
