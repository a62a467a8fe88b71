#pragma once

// The names of an app's pods. They are frozen, since an agent that has lost its records knows its pods by them.

#include "api/apps/app.h"

namespace podloop::apps {

inline constexpr size_t kVersionLength = 10;

// `length` characters of a digest of `text`, that look like those of a generated name.
std::string NameDigest(std::string_view text, size_t length);
// As the API server makes one from generateName, but always the same for the same `seed`.
std::string GeneratedName(std::string_view prefix, std::string_view seed);
std::string ReplicaName(const Workload& workload, std::string_view version, int serial);
// Whether some version of the workload could give a replica this name.
bool IsReplicaName(const Workload& workload, std::string_view name);

}  // namespace podloop::apps
