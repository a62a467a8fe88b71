#include "agent/apps/claims/claim_record.h"

#include "base/json.h"

namespace podloop {
namespace {

constexpr int kClaimRecordVersion = 1;

}  // namespace

std::string EncodeClaimRecord(const ClaimRecord& record) {
  return json::serialize(json::object{{"version", kClaimRecordVersion},
                                      {"app", record.app},
                                      {"requestedBytes", record.requested_bytes},
                                      {"createdAt", FormatTime(record.created_at)},
                                      {"onMount", record.on_mount},
                                      {"fsGroups", json::array(record.groups.begin(), record.groups.end())},
                                      {"users", json::array(record.users.begin(), record.users.end())}}) +
         "\n";
}

std::optional<ClaimRecord> DecodeClaimRecord(std::string_view text) {
  const auto parsed = ParseJson(text);
  if (!parsed) return std::nullopt;
  const JsonView stored(*parsed);
  if (stored["version"].Int() != kClaimRecordVersion) return std::nullopt;
  ClaimRecord record{.app = stored["app"].String(),
                     .requested_bytes = stored["requestedBytes"].Int(),
                     .created_at = ParseTime(stored["createdAt"].Text()).value_or(WallTime()),
                     .on_mount = stored["onMount"].Bool()};
  for (const JsonView group : stored["fsGroups"].Items()) record.groups.insert(group.Int());
  for (const JsonView user : stored["users"].Items()) record.users.insert(user.Int());
  return record;
}

}  // namespace podloop
