#pragma once

// The node's name is part of each static pod's name and UID, and binds a cluster's pods to this machine. So it does not
// follow the host name while anything depends on it.

#include <string>

#include "api/settings.h"
#include "base/loop/checkpoints.h"

namespace podloop {

struct NameEvidence {
  std::string configured;  // --hostname-override, else the host name.
  bool is_override = false;
  std::string former;  // Empty if it is not known.
  bool has_pods = false;
  std::string certified;  // The node that the client certificate stands for, if any.
  // The flag is the host name now, as it was at the last start: a unit passes %H, and nobody has asked for a new name.
  bool override_tracks_host = false;
};

std::string ChooseNodeName(const NameEvidence& evidence);

// Chooses the name and keeps it for the next start. `disk` is the one under `checkpoints`. Blocks.
std::string SettleNodeName(const Settings& settings, Checkpoints& checkpoints, CheckpointDisk& disk,
                           std::string certified, const std::string& host_name);

}  // namespace podloop
