#include "agent/plugins/devices/device_resource.h"

#include <algorithm>

#include "agent/plugins/registry/driver_text.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kPatienceWithPlugin = 5min;
constexpr size_t kMostInstances = 8;

}  // namespace

DeviceResource::DeviceResource(Loop& loop, std::string name, std::function<void()> on_change)
    : name_(std::move(name)),
      on_change_(std::move(on_change)),
      replaced_(loop),
      turn_(loop, 1),
      give_up_(loop,
               [this] {
                 devices_.clear();
                 on_change_();
               }),
      // A reader cannot destroy itself.
      sweep_(loop, [this] { streams_.remove_if([](const Stream& stream) { return stream.ended; }); }) {
  give_up_.Start(kPatienceWithPlugin);
}

void DeviceResource::Add(Instance instance) {
  if (streams_.size() >= kMostInstances) {
    streams_.erase(std::ranges::find_if(streams_, [this](const Stream& stream) { return &stream != serving_; }));
  }
  Stream& stream = streams_.emplace_back();
  stream.instance = std::move(instance);
  stream.reader.Spawn(Read(stream));
}

void DeviceResource::Remove(uint64_t registry_id) {
  for (Stream& stream : streams_) {
    if (stream.instance.registry_id != registry_id || stream.ended) continue;
    stream.ended = true;
    stream.reader.Cancel();
    last_end_ = "its socket was removed";
  }
  Elect();
}

Task<> DeviceResource::Read(Stream& stream) {
  const Status ended =
      co_await stream.instance.plugin->ListAndWatch([&](DeviceList list) { Take(stream, std::move(list)); });
  last_end_ = ended ? "it ended ListAndWatch" : "ListAndWatch: " + DriverText(ended.error().message);
  log::Warn("device plugin {} at {} has gone: {}", name_, DriverText(stream.instance.endpoint), last_end_);
  stream.ended = true;
  Elect();
}

void DeviceResource::Take(Stream& stream, DeviceList list) {
  if (stream.list == list) return;
  stream.list = std::move(list);
  // A plugin that has called Register again would otherwise have two streams.
  for (auto older = streams_.begin(); &*older != &stream; ++older) {
    if (older->instance.registry_id != 0 || older->instance.endpoint != stream.instance.endpoint) continue;
    older->ended = true;
    older->reader.Cancel();
  }
  Elect();
}

void DeviceResource::Elect() {
  const Stream* const before = std::exchange(serving_, nullptr);
  for (const Stream& stream : streams_) {
    if (stream.ended) sweep_.Start(0s);
    if (!stream.ended && stream.list) serving_ = &stream;
  }
  if (serving_ != nullptr) {
    give_up_.Stop();
    devices_ = serving_->list.value_or(DeviceList());
  } else if (before != nullptr) {
    give_up_.Start(kPatienceWithPlugin);
    for (auto& [id, device] : devices_) device.healthy = false;
  }
  if (serving_ != before) replaced_.Notify();
  on_change_();
}

bool DeviceResource::IsHealthy(const std::string& id) const {
  const auto found = devices_.find(id);
  return found != devices_.end() && found->second.healthy;
}

std::string DeviceResource::Absence() const {
  if (!std::ranges::all_of(streams_, &Stream::ended)) {
    return fmt::format("device plugin {} has registered, and has not answered ListAndWatch", name_);
  }
  if (last_end_.empty()) return fmt::format("device plugin {} has not registered since podloop started", name_);
  return fmt::format("device plugin {} has gone: {}", name_, last_end_);
}

Task<> DeviceResource::AwaitReplacementOf(std::shared_ptr<DevicePlugin> plugin) {
  while (serving_ == nullptr || serving_->instance.plugin == plugin) co_await replaced_.Wait();
}

}  // namespace podloop
