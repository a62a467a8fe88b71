#include "agent/plugins/dra/dynamic_resources.h"

namespace podloop::dra {

Result<std::unique_ptr<DynamicResources>> DynamicResources::Open(ApiServer& api, const std::string& node_name,
                                                                 std::shared_ptr<CheckpointDisk> root,
                                                                 EndpointOf endpoint_of) {
  auto file = std::make_unique<StateFile>(api.loop(), std::move(root));
  Result<Claims> recorded = file->Load();
  if (!recorded) return recorded.error();
  return std::make_unique<DynamicResources>(api, node_name, std::move(file), std::move(*recorded),
                                            std::move(endpoint_of));
}

DynamicResources::DynamicResources(ApiServer& api, const std::string& node_name, std::unique_ptr<StateFile> file,
                                   Claims recorded, EndpointOf endpoint_of)
    : file_(std::move(file)),
      drivers_(api.loop(), std::move(endpoint_of)),
      sweeper_(api, node_name, drivers_),
      preparer_(api.loop(), drivers_, *file_, std::move(recorded)),
      allocator_(api, drivers_, preparer_) {}

void DynamicResources::WriteMetrics(MetricsWriter& out) const {
  allocator_.WriteMetrics(out);
  drivers_.WriteMetrics(out);
}

}  // namespace podloop::dra
