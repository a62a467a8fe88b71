#include "agent/plugins/dra/endpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/dra/methods.h"
#include "base/rpc/client.h"
#include "base/text.h"

namespace podloop::dra {
namespace {

constexpr size_t kLargestOutcome = 256 << 10;
constexpr int64_t kLongestValiditySeconds = 365 * 24 * 3600;

// These go into JSON, which takes nothing but UTF-8.
std::vector<std::string> Utf8Texts(const google::protobuf::RepeatedPtrField<std::string>& fields) {
  std::vector<std::string> texts;
  for (const std::string& field : fields) texts.push_back(ValidUtf8(field));
  return texts;
}

Result<std::vector<Device>> VerdictOf(const PrepareReply::Outcome& outcome) {
  if (!outcome.error().empty()) return Error{outcome.error()};
  if (outcome.ByteSizeLong() > kLargestOutcome) return Error{"its list of devices is larger than 256 KiB"};
  std::vector<Device> devices;
  for (const PrepareReply::Device& device : outcome.devices()) {
    devices.push_back({ValidUtf8(device.pool()), ValidUtf8(device.name()), Utf8Texts(device.requests()),
                       Utf8Texts(device.cdi_devices()),
                       device.has_share_id() ? std::optional(ValidUtf8(device.share_id())) : std::nullopt});
  }
  return devices;
}

Result<std::vector<Device>> VerdictOf(const UnprepareReply::Outcome& outcome) {
  if (!outcome.error().empty()) return Error{outcome.error()};
  return std::vector<Device>();
}

std::vector<HealthReport> ReportsOf(const HealthReply& reply) {
  std::vector<HealthReport> reports;
  for (const HealthReply::Entry& entry : reply.devices()) {
    const Health health = entry.state() == HealthReply::HEALTHY     ? Health::kHealthy
                          : entry.state() == HealthReply::UNHEALTHY ? Health::kUnhealthy
                                                                    : Health::kUnknown;
    reports.push_back({entry.device().pool(), entry.device().name(), health,
                       Seconds(std::clamp<int64_t>(entry.valid_seconds(), 0, kLongestValiditySeconds))});
  }
  return reports;
}

class GrpcEndpoint final : public Endpoint {
 public:
  GrpcEndpoint(UvLoop& loop, const Plugin& plugin, const ServiceVersion& version)
      : client_(loop, plugin.endpoint, "the driver"),
        version_(version),
        // Drivers that serve the first version need not list it.
        watch_(std::ranges::count(plugin.versions, kHealthV1Name) > 0 ? kWatchHealthV1 : kWatchHealthV1Alpha1) {}

  Task<Status> StayConnected(std::function<void()> on_connected) override {
    return client_.StayConnected(std::move(on_connected));
  }

  Task<rpc::Answer<Verdicts>> Call(Verb verb, Batch batch) override {
    return verb == Verb::kPrepare ? Send(version_.prepare, std::move(batch))
                                  : Send(version_.unprepare, std::move(batch));
  }

  Task<Status> WatchHealth(std::function<void(std::vector<HealthReport>)> on_reports) override {
    const auto ended =
        co_await client_.Watch(watch_, {}, [&](const HealthReply& reply) { on_reports(ReportsOf(reply)); });
    co_return ended ? Status() : ended.error();
  }

 private:
  template <class Reply>
  Task<rpc::Answer<Verdicts>> Send(rpc::Method<ClaimsRequest, Reply> method, Batch batch) {
    ClaimsRequest request;
    for (const auto& [name, uid] : batch) {
      ClaimsRequest::Claim& claim = *request.add_claims();
      claim.set_ns(name.ns);
      claim.set_name(name.name);
      claim.set_uid(uid);
    }
    const rpc::Answer<Reply> reply = co_await client_.Call(method, request, kCallLimit);
    if (!reply) co_return reply.failure();
    Verdicts verdicts;
    for (const auto& entry : reply->claims()) verdicts.insert_or_assign(entry.uid(), VerdictOf(entry.outcome()));
    co_return verdicts;
  }

  rpc::Client client_;
  const ServiceVersion& version_;
  HealthMethod watch_;
};

}  // namespace

EndpointOf GrpcEndpoints(UvLoop& loop) {
  return [&loop](const Plugin& plugin) -> Result<std::shared_ptr<Endpoint>> {
    for (const std::string& offered : plugin.versions) {
      for (const ServiceVersion& version : kServiceVersions) {
        if (version.name == offered) return std::make_shared<GrpcEndpoint>(loop, plugin, version);
      }
    }
    return Error{fmt::format("a DRA driver must serve {} or {}, and this one lists [{}]", kServiceVersions[0].name,
                             kServiceVersions[1].name, Join(plugin.versions, ", "))};
  };
}

}  // namespace podloop::dra
