#pragma once

#include "agent/plugins/dra/claim_allocator.h"
#include "agent/plugins/dra/slice_sweeper.h"

namespace podloop::dra {

// Dynamic resource allocation, put together.
class DynamicResources {
 public:
  // `root` is the root folder. It fails if the record is there and cannot be read, since writing would then lose it.
  static Result<std::unique_ptr<DynamicResources>> Open(ApiServer& api, const std::string& node_name,
                                                        std::shared_ptr<CheckpointDisk> root, EndpointOf endpoint_of);
  DynamicResources(ApiServer& api, const std::string& node_name, std::unique_ptr<StateFile> file, Claims recorded,
                   EndpointOf endpoint_of);

  PluginHandler& handler() { return drivers_; }
  Allocator& allocator() { return allocator_; }
  void WriteMetrics(MetricsWriter& out) const;

 private:
  std::unique_ptr<StateFile> file_;
  Drivers drivers_;
  SliceSweeper sweeper_;
  Preparer preparer_;
  ClaimAllocator allocator_;
};

}  // namespace podloop::dra
