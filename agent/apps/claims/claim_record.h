#pragma once

// What is noted of a claim. The data never depends on it.

#include <set>

#include "api/apps/app.h"

namespace podloop {

struct ClaimRecord {
  std::string app;
  int64_t requested_bytes = 0;
  WallTime created_at;
  bool on_mount = false;     // The operator has mounted something on its data folder.
  std::set<int64_t> groups;  // The fsGroups that the data has been given to.
  std::set<int64_t> users;   // The first two that have had it to write; see ClaimWriter.
  bool operator==(const ClaimRecord&) const = default;
};

std::string EncodeClaimRecord(const ClaimRecord& record);
// Nothing if it is damaged or from a newer podloop.
std::optional<ClaimRecord> DecodeClaimRecord(std::string_view text);

}  // namespace podloop
