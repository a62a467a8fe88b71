#include "agent/plugins/dra/drivers.h"

#include <algorithm>

#include "agent/plugins/registry/driver_text.h"
#include "base/log.h"
#include "base/rpc/status.h"

namespace podloop::dra {
namespace {

constexpr Duration kFirstReconnect = 100ms;
constexpr Duration kLongestReconnect = 5s;
constexpr Duration kHealthReopenDelay = 5s;
constexpr size_t kLongestDriverName = 63;

// The name goes into a field selector.
bool IsDriverName(std::string_view name) {
  return name.size() <= kLongestDriverName &&
         Lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
}

}  // namespace

Drivers::Instance::Instance(Drivers& drivers, Plugin registered, std::shared_ptr<Endpoint> served)
    : plugin(std::move(registered)),
      endpoint(std::move(served)),
      health(drivers.loop_, [this, &drivers] { drivers.health_changes_.Send(plugin.name); }) {}

Task<Status> Drivers::Register(Plugin plugin) {
  if (!IsDriverName(plugin.name)) co_return Error{"a DRA driver's name must be a DNS subdomain of at most 63 bytes"};
  for (const Instance& other : instances_) {
    if (other.plugin.name == plugin.name && other.plugin.endpoint == plugin.endpoint) {
      co_return Error{fmt::format("{} is registered with the endpoint {} already", plugin.name, plugin.endpoint)};
    }
  }
  Result<std::shared_ptr<Endpoint>> endpoint = endpoint_of_(plugin);
  if (!endpoint) co_return endpoint.error();
  Instance& instance = instances_.emplace_front(*this, std::move(plugin), std::move(*endpoint));
  changes_.Send(instance.plugin.name);
  instance.tasks.Spawn(KeepConnected(instance));
  co_return {};
}

void Drivers::Deregister(const Plugin& plugin, const Plugin* /*successor*/) {
  const auto is_leaving = [&](const Instance& instance) { return instance.plugin.id == plugin.id; };
  if (instances_.remove_if(is_leaving) > 0) changes_.Send(plugin.name);
}

Task<> Drivers::KeepConnected(Instance& instance) {
  for (Duration delay = kFirstReconnect;; delay = std::min(delay * 2, kLongestReconnect)) {
    const TimePoint began = loop_.Now();
    TaskGroup health;
    const Status ended = co_await instance.endpoint->StayConnected([&] {
      instance.connection = {};
      health.Spawn(FollowHealth(instance));
      changes_.Send(instance.plugin.name);
    });
    health.Cancel();
    instance.health.Clear();
    const Status before = std::exchange(instance.connection, ended ? Error{"it closed the connection"} : ended.error());
    if (before) {
      log::Warn("DRA driver {} has closed its connection at {}", instance.plugin.name,
                DriverText(instance.plugin.endpoint));
      changes_.Send(instance.plugin.name);
    }
    if (loop_.Now() - began > kLongestReconnect) delay = kFirstReconnect;
    co_await Sleep(loop_, delay);
  }
}

Task<> Drivers::FollowHealth(Instance& instance) {
  while (true) {
    const Status ended = co_await instance.endpoint->WatchHealth(std::bind_front(&HealthBoard::Take, &instance.health));
    instance.health.Clear();
    if (ended.Is(Code::kUnimplemented)) co_return;
    co_await Sleep(loop_, kHealthReopenDelay);
  }
}

const Drivers::Instance* Drivers::InUse(const std::string& driver) const {
  const Instance* newest = nullptr;
  for (const Instance& instance : instances_) {
    if (instance.plugin.name != driver) continue;
    if (instance.connection) return &instance;
    if (newest == nullptr) newest = &instance;
  }
  return newest;
}

Status Drivers::CheckUsable(const std::string& driver) const {
  const Instance* instance = InUse(driver);
  if (instance == nullptr) return Error{"the driver is not registered", Code::kUnavailable};
  if (instance->connection) return {};
  return Error{"the driver is not connected: " + DriverText(instance->connection.error().message), Code::kUnavailable};
}

std::set<std::string> Drivers::Usable() const {
  std::set<std::string> names;
  for (const Instance& instance : instances_) {
    if (instance.connection) names.insert(instance.plugin.name);
  }
  return names;
}

Task<Result<Verdicts>> Drivers::Call(std::string driver, Verb verb, Batch batch) {
  if (const Status usable = CheckUsable(driver); !usable) co_return usable.error();
  const std::shared_ptr<Endpoint> endpoint = InUse(driver)->endpoint;
  const TimePoint began = loop_.Now();
  rpc::Answer<Verdicts> answer = co_await endpoint->Call(verb, std::move(batch));
  call_times_[{driver, verb, answer.status()}].Observe(loop_.Now() - began);
  if (!answer) co_return Error{DriverText(rpc::Describe(answer.failure())), answer.error().code};
  co_return std::move(*answer);
}

Health Drivers::HealthOf(const std::string& driver, const Device& device) const {
  const Instance* instance = InUse(driver);
  return instance != nullptr ? instance->health.Of(device) : Health::kUnknown;
}

void Drivers::WriteMetrics(MetricsWriter& out) const {
  out.Histograms("dra_grpc_operations_duration_seconds", "Calls to DRA drivers.");
  for (const auto& [key, times] : call_times_) {
    const auto& [driver, verb, status] = key;
    out.Add(times,
            {{"driver_name", driver}, {"grpc_status_code", rpc::Name(status)}, {"method_name", MethodName(verb)}});
  }
}

}  // namespace podloop::dra
