#include "agent/debug/encode.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop::debug {
namespace {

json::object EncodeFile(const FileReport& file) {
  json::array objects, problems;
  for (const ObjectReport& object : file.objects) {
    objects.push_back(json::object{
        {"kind", object.kind}, {"namespace", object.ns}, {"name", object.name}, {"shadowedBy", object.shadowed_by}});
  }
  for (const Problem& problem : file.problems) problems.push_back(EncodeProblem(problem));
  return {{"path", file.path},
          {"state", Name(file.state)},
          {"skipped", file.skip_reason},
          {"objects", std::move(objects)},
          {"problems", std::move(problems)}};
}

std::vector<std::string> NodeProblems(const DebugParts& parts) {
  std::vector<std::string> problems;
  const RuntimeHealth& runtime = parts.runtime_health;
  if (std::string unhealthy = parts.health(); !unhealthy.empty()) {
    problems.push_back(std::move(unhealthy));
  } else if (!runtime.problem.empty()) {
    problems.push_back(runtime.problem);
  }
  if (runtime.problem.empty() && !runtime.status.network_ready) {
    problems.push_back("the pod network is not ready: " + runtime.status.network_problem);
  }
  if (parts.node.pressure.memory) problems.emplace_back("the node is short of memory");
  if (parts.node.pressure.disk) problems.emplace_back("the node is short of disk space");
  if (parts.node.pressure.pids) problems.emplace_back("the node is short of process ids");
  if (parts.node.shutting_down) problems.emplace_back("the node is shutting down");
  if (const ClusterState cluster = parts.cluster ? parts.cluster() : ClusterState(); !cluster.last_error.empty()) {
    problems.push_back("API server: " + cluster.last_error);
  }
  return problems;
}

json::object EncodeRuntime(const DebugParts& parts) {
  const cri::Version& version = parts.runtime_health.version;
  json::object runtime{{"name", version.runtime_name},
                       {"version", version.runtime_version},
                       {"endpoint", parts.settings.runtime.endpoint}};
  if (!parts.cgroup_driver) return runtime;
  const std::optional<CgroupDriver> driver = parts.cgroup_driver();
  runtime["cgroupDriver"] = !driver ? "" : *driver == CgroupDriver::kSystemd ? "systemd" : "cgroupfs";
  return runtime;
}

json::object EncodeCluster(const ClusterState& cluster) {
  return {{"server", cluster.server},
          {"connected", cluster.connected},
          {"registered", cluster.registered},
          {"podsListed", cluster.pods_listed},
          {"runningOfflineCopy", cluster.running_offline_copy},
          {"lastError", cluster.last_error}};
}

json::array EncodePlugins(const std::vector<PluginReport>& plugins) {
  json::array items;
  for (const PluginReport& plugin : plugins) {
    items.push_back(json::object{{"socket", plugin.socket},
                                 {"type", plugin.type},
                                 {"name", plugin.name},
                                 {"endpoint", plugin.endpoint},
                                 {"versions", ToJson(plugin.versions)},
                                 {"registered", plugin.registered},
                                 {"failures", plugin.failures},
                                 {"error", plugin.error}});
  }
  return items;
}

json::object UsageOf(std::string_view name, const Usage& usage) {
  return {{"name", name}, {"cpuNanocores", usage.cpu_nanocores.value_or(0)}, {"memoryBytes", usage.working_set_bytes}};
}

}  // namespace

json::object EncodeProblem(const Problem& problem) {
  return {{"severity", problem.severity == Severity::kError ? "error" : "warning"},
          {"file", problem.file},
          {"line", problem.line},
          {"field", problem.field},
          {"message", problem.message}};
}

json::object EncodeEvent(std::string_view pod, const TimelineEntry& entry) {
  return {{"pod", pod},
          {"app", entry.event.app},
          {"at", FormatTime(entry.at, 3)},
          {"firstAt", FormatTime(entry.first_at, 3)},
          {"count", entry.count},
          {"kind", Name(entry.event.kind)},
          {"reason", entry.event.reason},
          {"container", entry.event.container},
          {"message", entry.event.message},
          {"seconds", ToSeconds(entry.event.took)}};
}

json::object EncodeManifests(const std::vector<SourceReport>& sources) {
  std::vector<std::string> locations, problems;
  json::array items;
  for (const SourceReport& source : sources) {
    locations.push_back(source.location);
    if (!source.problem.empty()) problems.push_back(source.problem);
    for (const FileReport& file : source.files) items.push_back(EncodeFile(file));
  }
  return {{"locations", ToJson(locations)}, {"problem", Join(problems, "; ")}, {"items", std::move(items)}};
}

json::object EncodeNode(const DebugParts& parts, WallTime started_at) {
  json::array channels, calls, leftovers;
  for (const ChannelStats& channel : parts.channels()) {
    channels.push_back(json::object{{"name", channel.name},
                                    {"depth", channel.depth},
                                    {"sent", channel.sent},
                                    {"coalesced", channel.coalesced},
                                    {"delivered", channel.delivered},
                                    {"lastWaitSeconds", ToSeconds(channel.last_wait)},
                                    {"longestWaitSeconds", ToSeconds(channel.longest_wait)}});
  }
  for (const CallInFlight& call : parts.calls.InFlight()) {
    calls.push_back(json::object{{"operation", Name(call.operation)},
                                 {"pod", call.pod ? call.pod->FullName() : ""},
                                 {"target", call.target},
                                 {"seconds", ToSeconds(parts.loop.Now() - call.since)}});
  }
  for (const Leftover& leftover : parts.pods.Leftovers()) {
    leftovers.push_back(json::object{{"uid", leftover.uid.value}, {"name", leftover.name}, {"why", leftover.why}});
  }
  return {{"name", parts.node.name},
          {"version", kVersion},
          {"startedAt", FormatTime(started_at)},
          {"now", FormatTime(parts.loop.WallNow(), 3)},
          {"ips", ToJson(parts.node.ips)},
          {"rootDir", parts.settings.paths.root_dir},
          {"logLevel", log::Name(log::CurrentLevel())},
          {"problems", ToJson(NodeProblems(parts))},
          {"runtime", EncodeRuntime(parts)},
          {"cluster", parts.cluster ? json::value(EncodeCluster(parts.cluster())) : json::value()},
          {"runsApps", parts.apps != nullptr},
          {"channels", std::move(channels)},
          {"calls", std::move(calls)},
          {"plugins", parts.plugins ? EncodePlugins(parts.plugins()) : json::array()},
          {"leftovers", std::move(leftovers)}};
}

json::object EncodeUsage(const NodeUsage& usage, const NodeFacts& node) {
  json::array items;
  for (const PodUsage& pod : usage.pods) {
    json::object item = UsageOf(pod.pod->name, pod.usage);
    item["namespace"] = pod.pod->ns;
    json::array& containers = item["containers"].emplace_array();
    for (const ContainerUsage& container : pod.containers)
      containers.push_back(UsageOf(container.name, container.usage));
    items.push_back(std::move(item));
  }
  json::object machine = UsageOf(node.name, usage.usage);
  machine["cpuCapacityMillicores"] = AmountOf(node.capacity, "cpu").MilliValue();
  machine["memoryCapacityBytes"] = AmountOf(node.capacity, "memory").Value();
  return {{"node", std::move(machine)}, {"items", std::move(items)}};
}

std::string JsonLine(const json::value& value) { return ValidUtf8(json::serialize(value)) + '\n'; }

}  // namespace podloop::debug
