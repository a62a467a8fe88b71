#include "agent/plugins/csi/drivers.h"

#include <fmt/core.h>

#include "agent/plugins/csi/layout.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop::csi {
namespace {

constexpr size_t kMaxTopologyKeys = 64;

bool IsVersionOne(std::string_view version) {
  if (version.starts_with('v')) version.remove_prefix(1);
  return version.starts_with("1.");
}

Task<Result<NodeInfo>> AskNodeInfo(DriverPtr driver) {
  const rpc::Answer<wire::Info> reply = co_await driver->Call(kGetInfo, rpc::Empty());
  if (!reply) co_return reply.error();
  if (reply->node_id().empty()) co_return Error{"NodeGetInfo gave no node id", Code::kInvalid};
  NodeInfo info{ValidUtf8(reply->node_id()), reply->max_volumes()};
  for (const wire::Pair& pair : reply->topology().segments())
    info.topology[ValidUtf8(pair.key())] = ValidUtf8(pair.value());
  if (info.topology.size() > kMaxTopologyKeys)
    co_return Error{fmt::format("NodeGetInfo gave more than {} topology keys", kMaxTopologyKeys), Code::kInvalid};
  co_return info;
}

Error NotRegistered(const std::string& name) {
  // The kubelet's words, which people search for.
  return {fmt::format("driver name {} not found in the list of registered CSI drivers", name), Code::kUnavailable};
}

}  // namespace

Task<Status> Drivers::Register(Plugin plugin) {
  if (!IsDriverName(plugin.name))
    co_return Error{"a CSI driver's name is up to 63 letters, digits, dashes, dots and underscores", Code::kInvalid};
  if (std::ranges::none_of(plugin.versions, IsVersionOne))
    co_return Error{"podloop speaks version 1 of CSI, which the driver does not offer", Code::kInvalid};
  const auto driver = std::make_shared<Driver>(plugin.name, dial_(plugin.endpoint));
  const Result<NodeInfo> info = co_await AskNodeInfo(driver);
  if (!info) co_return info.error();
  listing_.Set(plugin.name, *info);
  if (const Status listed = co_await listing_.AwaitVerdict(plugin.name); !listed)
    co_return Reworded(listed.error(), "cannot list the driver on the Node: " + listed.error().message);
  instances_[plugin.id] = {driver, *info};
  PutToUse(plugin);
  co_return Status();
}

void Drivers::Deregister(const Plugin& plugin, const Plugin* successor) {
  if (!IsDriverName(plugin.name)) return;
  if (successor != nullptr) {
    PutToUse(*successor);
  } else {
    in_use_.erase(plugin.name);
    listing_.Set(plugin.name, std::nullopt);
  }
  instances_.erase(plugin.id);
}

void Drivers::PutToUse(const Plugin& plugin) {
  listing_.Set(plugin.name, instances_.at(plugin.id).info);
  InUse& entry = in_use_[plugin.name];
  if (std::exchange(entry.instance, plugin.id) == plugin.id) return;
  if (entry.watch.empty()) entry.watch.Spawn(FollowSpec(plugin.name, entry));
  changed_.Notify();
  news_.Send(plugin.name);
}

Task<> Drivers::FollowSpec(std::string name, InUse& entry) {
  SingleObject handler([&](JsonView object) {
    const std::optional<Seconds> before = entry.spec ? entry.spec->recount_period : std::nullopt;
    const std::optional<Seconds> period = entry.spec.emplace(ReadDriverSpec(object)).recount_period;
    if (period != before) entry.recounts.Cancel();
    if (period && entry.recounts.empty()) entry.recounts.Spawn(RecountEvery(name, *period));
    changed_.Notify();
    news_.Send(name);
  });
  co_await ListAndWatch(api_, {"/apis/storage.k8s.io/v1/csidrivers", "metadata.name=" + name}, handler);
}

Task<> Drivers::RecountEvery(std::string name, Seconds period) {
  for (;;) {
    co_await Sleep(api_.loop(), period);
    co_await Recount(name);
  }
}

Task<> Drivers::Recount(std::string name) {
  const DriverPtr driver = Find(name);
  if (!driver) co_return;
  const Result<NodeInfo> info = co_await AskNodeInfo(driver);
  if (!info) co_return log::Warn("cannot update the node's limit of volumes: {}", info.error().message);
  if (Find(name) != driver) co_return;
  instances_.at(in_use_.at(name).instance).info = *info;
  listing_.Set(name, *info);
}

DriverPtr Drivers::Find(const std::string& name) const {
  const auto entry = in_use_.find(name);
  return entry == in_use_.end() ? nullptr : instances_.at(entry->second.instance).driver;
}

Task<Result<DriverPtr>> Drivers::Await(std::string name) {
  const TimePoint deadline = api_.loop().Now() + kPatience;
  while (!Find(name) && api_.loop().Now() < deadline) co_await changed_.WaitUntil(deadline);
  if (DriverPtr driver = Find(name)) co_return driver;
  co_return NotRegistered(name);
}

Task<Result<DriverSpec>> Drivers::AwaitSpec(std::string name) {
  for (const TimePoint deadline = api_.loop().Now() + kPatience;;) {
    const auto entry = in_use_.find(name);
    if (entry == in_use_.end()) co_return NotRegistered(name);
    if (const std::optional<DriverSpec>& spec = entry->second.spec) co_return *spec;
    if (api_.loop().Now() >= deadline)
      co_return Error{"the API server has not said whether there is a CSIDriver " + name, Code::kUnavailable};
    co_await changed_.WaitUntil(deadline);
  }
}

void Drivers::WriteMetrics(MetricsWriter& out) const {
  if (in_use_.empty()) return;
  out.Counter("podloop_csi_calls_total", "Calls to the instance of each CSI driver that is in use.");
  for (const auto& [name, entry] : in_use_) {
    for (const auto& [call, tally] : instances_.at(entry.instance).driver->calls()) {
      out.Add(tally.succeeded, {{"driver", name}, {"call", call}, {"outcome", "succeeded"}});
      out.Add(tally.failed, {{"driver", name}, {"call", call}, {"outcome", "failed"}});
    }
  }
}

}  // namespace podloop::csi
