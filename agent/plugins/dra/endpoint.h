#pragma once

#include <functional>
#include <memory>

#include "agent/plugins/dra/claim.h"
#include "agent/plugins/registry/plugin_handler.h"
#include "base/rpc/answer.h"
#include "base/time.h"

namespace podloop {
class UvLoop;
}

namespace podloop::dra {

enum class Verb { kPrepare, kUnprepare };

inline std::string_view MethodName(Verb verb) {
  return verb == Verb::kPrepare ? "NodePrepareResources" : "NodeUnprepareResources";
}

inline constexpr Duration kCallLimit = 45s;

// The claims of one call, each with its UID.
using Batch = std::map<ClaimName, std::string>;
// By the claim's UID. Unpreparing gives no devices.
using Verdicts = std::map<std::string, Result<std::vector<Device>>>;

enum class Health { kUnknown, kHealthy, kUnhealthy };

struct HealthReport {
  std::string pool;
  std::string device;
  Health health = Health::kUnknown;
  Duration valid_for{};  // Zero: the default.
};

// One instance of a driver. It must outlive its tasks.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Connects, calls back, and ends with that connection.
  virtual Task<Status> StayConnected(std::function<void()> on_connected) = 0;
  // Ends within kCallLimit.
  virtual Task<rpc::Answer<Verdicts>> Call(Verb verb, Batch batch) = 0;
  // Until the driver ends the stream. kUnimplemented if it does not report health.
  virtual Task<Status> WatchHealth(std::function<void(std::vector<HealthReport>)> on_reports) = 0;
};

// Fails if the plugin serves no version that podloop knows.
using EndpointOf = std::function<Result<std::shared_ptr<Endpoint>>(const Plugin&)>;

EndpointOf GrpcEndpoints(UvLoop& loop);

}  // namespace podloop::dra
