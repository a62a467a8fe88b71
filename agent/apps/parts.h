#pragma once

#include "agent/apps/interfaces/claim_store.h"
#include "agent/apps/interfaces/service_sink.h"
#include "agent/loop/interfaces/ownership.h"
#include "agent/releases/parts.h"

namespace podloop {

struct AppParts {
  Loop& loop;
  Recorder& recorder;
  PodSink& next;
  PodDirectory& pods;
  const UidHolders& holders;
  StatusManager& statuses;
  ServiceSink& services;
  ClaimStore& claims;
  // Of its functions, those for images, host paths, logs, room and the runtime's status. Pulls ask Apps for secrets.
  ReleaseHost host;
  std::string node_name;
  // One sentence on why the pod is not ready, with no secret in it; empty if it is not known.
  std::function<std::string(const PodUid&)> explain;
  // Text that nobody can guess.
  std::function<std::string()> new_salt;
};

}  // namespace podloop
