#include "agent/plugins/devices/device_plugin.h"

#include "agent/plugins/devices/methods.h"
#include "base/loop/async.h"
#include "base/rpc/client.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kConnectLimit = 10s;
constexpr Duration kConnectPause = 100ms;
constexpr Duration kDeviceCallLimit = 30s;
// The kubelet sets none, and a plugin may wipe or program a device in this call.
constexpr Duration kAllocateLimit = 2min;

DeviceList ReadListing(const deviceplugin::Listing& listing) {
  DeviceList list;
  for (const auto& entry : listing.devices()) {
    // Such an id would come back from the checkpoint as another.
    if (entry.id() != ValidUtf8(entry.id())) continue;
    ListedDevice device{.healthy = entry.health() == "Healthy"};
    for (const auto& node : entry.topology().nodes()) device.numa_nodes.push_back(node.id());
    list[entry.id()] = std::move(device);
  }
  return list;
}

class GrpcDevicePlugin final : public DevicePlugin {
 public:
  GrpcDevicePlugin(UvLoop& loop, const std::string& socket) : loop_(loop), client_(loop, socket, "the plugin") {}

  // A plugin may register before it listens.
  Task<Result<DevicePluginOptions>> GetOptions() override {
    const TimePoint deadline = loop_.Now() + kConnectLimit;
    while (true) {
      const auto reply = co_await client_.Call(deviceplugin::kGetOptions, {}, kConnectLimit);
      if (reply) co_return DevicePluginOptions{reply->wants_pre_start(), reply->has_preferences()};
      if (!reply.Is(Code::kUnavailable) || loop_.Now() >= deadline) co_return reply.error();
      co_await Sleep(loop_, kConnectPause);
    }
  }

  Task<Status> ListAndWatch(std::function<void(DeviceList)> on_list) override {
    const auto take = [&](const deviceplugin::Listing& listing) { on_list(ReadListing(listing)); };
    const auto ended = co_await client_.Watch(deviceplugin::kListAndWatch, {}, take);
    co_return ended ? Status() : ended.error();
  }

  Task<Result<std::vector<std::string>>> GetPreferredAllocation(DeviceWish wish) override {
    deviceplugin::Choices request;
    deviceplugin::Choices::Choice& choice = *request.add_containers();
    choice.mutable_available()->Add(wish.available.begin(), wish.available.end());
    choice.mutable_included()->Add(wish.included.begin(), wish.included.end());
    choice.set_size(static_cast<int32_t>(wish.size));
    const auto reply = co_await client_.Call(deviceplugin::kGetPreferred, request, kDeviceCallLimit);
    if (!reply) co_return reply.error();
    if (reply->containers().empty()) co_return std::vector<std::string>();
    co_return std::vector<std::string>(reply->containers(0).ids().begin(), reply->containers(0).ids().end());
  }

  Task<Result<std::string>> Allocate(DeviceIds ids) override {
    deviceplugin::IdsByContainer request;
    request.add_containers()->mutable_ids()->Add(ids.begin(), ids.end());
    const auto reply = co_await client_.Call(deviceplugin::kAllocate, request, kAllocateLimit);
    if (!reply) co_return reply.error();
    if (reply->containers().empty()) co_return Error{"its answer has nothing for the container"};
    co_return reply->containers(0);
  }

  Task<Status> PreStartContainer(DeviceIds ids) override {
    deviceplugin::Ids request;
    request.mutable_ids()->Add(ids.begin(), ids.end());
    const auto reply = co_await client_.Call(deviceplugin::kPreStart, request, kDeviceCallLimit);
    co_return reply ? Status() : reply.error();
  }

 private:
  UvLoop& loop_;
  rpc::Client client_;
};

}  // namespace

DevicePluginAt GrpcDevicePlugins(UvLoop& loop) {
  return [&loop](const std::string& socket) { return std::make_shared<GrpcDevicePlugin>(loop, socket); };
}

}  // namespace podloop
