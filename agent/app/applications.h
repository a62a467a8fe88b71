#pragma once

#include "agent/app/runtime_parts.h"
#include "agent/apps/apps.h"
#include "agent/apps/claims/claim_folders.h"
#include "agent/apps/folder/app_folder.h"
#include "agent/debug/debug_endpoint.h"
#include "agent/loop/core.h"
#include "agent/services/linux_network.h"
#include "agent/services/services.h"

namespace podloop {

// On a lone machine: app folders -> apps -> the loop, and statuses -> Services -> the kernel. It makes only the parts
// that the settings ask for. Declare it before the core, whose tasks run inside it.
class Applications {
 public:
  Applications(NodeBasics& basics, RuntimeParts& runtime);

  // What the loop asks of apps and Services.
  void AddTo(CoreParts& core);
  void AddTo(DebugParts& debug);
  void Start(Core& core, const DebugEndpoint& debug);

  void NodeChanged();
  std::vector<std::string> ImagesToSpare() const;
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  NodeBasics& basics_;
  RuntimeParts& runtime_;
  services::LinuxNetwork network_;
  std::optional<Services> services_;
  std::optional<ClaimFolders> claims_;
  std::optional<Apps> apps_;
  std::optional<AppFolder> folder_;
};

}  // namespace podloop
