#include "agent/plugins/devices/device_inventory.h"

#include <algorithm>

#include "agent/plugins/registry/driver_text.h"
#include "api/resource_names.h"
#include "api/schema/formats.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kDevicePluginVersion = "v1beta1";
constexpr size_t kMostResources = 1024;

// A quota names it with this prefix, so that must be a name too.
bool IsPluginResourceName(const std::string& name) {
  constexpr std::string_view kQuotaPrefix = "requests.";
  return IsExtendedResource(name) && !name.starts_with(kQuotaPrefix) &&
         Matches(Syntax::kQualifiedName, std::string(kQuotaPrefix) + name);
}

}  // namespace

DeviceInventory::DeviceInventory(Loop& loop, DeviceLedger& ledger, DevicePluginAt plugin_at)
    : loop_(loop), ledger_(ledger), plugin_at_(std::move(plugin_at)) {
  for (const auto& [name, known] : ledger.record().resources) Know(name);
}

DeviceResource& DeviceInventory::Know(const std::string& name) {
  return resources_.try_emplace(name, loop_, name, [this, name] { NoteChange(name); }).first->second;
}

Status DeviceInventory::Check(const Plugin& plugin) const {
  if (std::ranges::count(plugin.versions, kDevicePluginVersion) == 0) {
    return Error{fmt::format("this node speaks version {} to device plugins, not \"{}\"", kDevicePluginVersion,
                             DriverText(Join(plugin.versions, ", "))),
                 Code::kInvalid};
  }
  if (!IsPluginResourceName(plugin.name)) {
    return Error{
        fmt::format("\"{}\" is not the name of an extended resource, such as example.com/gpu", DriverText(plugin.name)),
        Code::kInvalid};
  }
  if (const auto& known = ledger_.record().resources; known.size() >= kMostResources && !known.contains(plugin.name)) {
    return Error{fmt::format("this node knows {} device resources, which is its limit", kMostResources)};
  }
  return {};
}

Task<Status> DeviceInventory::Register(Plugin plugin) {
  if (const Status sound = Check(plugin); !sound) co_return sound;
  const std::shared_ptr<DevicePlugin> client = plugin_at_(plugin.endpoint);
  const Result<DevicePluginOptions> options = co_await client->GetOptions();
  if (!options) co_return Error{"GetDevicePluginOptions: " + DriverText(options.error().message), options.error().code};

  // On disk before the Node shows it. A later agent would otherwise take it for a resource that needs no plugin.
  if (!ledger_.record().resources.contains(plugin.name)) ledger_.Set(plugin.name, KnownResource());
  const Status stored = co_await ledger_.FlushName(plugin.name);
  if (!stored) co_return stored;

  log::Info("device plugin {} has registered at {}", plugin.name, DriverText(plugin.endpoint));
  ++registrations_[plugin.name];
  Know(plugin.name).Add({plugin.id, plugin.endpoint, client, *options});
  changes_.Send(plugin.name);
  co_return {};
}

void DeviceInventory::Deregister(const Plugin& plugin, const Plugin* /*successor*/) {
  if (const auto found = resources_.find(plugin.name); found != resources_.end()) found->second.Remove(plugin.id);
}

void DeviceInventory::NoteChange(const std::string& name) {
  const DeviceResource& resource = resources_.at(name);
  if (const DeviceResource::Instance* serving = resource.serving()) {
    KnownResource known{.wants_pre_start = serving->options.wants_pre_start};
    for (const auto& [id, device] : resource.devices()) {
      if (device.healthy) known.healthy.insert(known.healthy.end(), id);
    }
    ledger_.Set(name, std::move(known));
  }
  changes_.Send(name);
}

uint64_t DeviceInventory::registrations(const std::string& resource) const {
  const auto found = registrations_.find(resource);
  return found == registrations_.end() ? 0 : found->second;
}

}  // namespace podloop
