#pragma once

// The kubelet's files under <root-dir>/image_manager: what is being pulled, and whose credentials pulled each image.

#include <map>
#include <set>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace podloop {

// Of a Secret or a ServiceAccount.
struct Coordinates {
  std::string ns;
  std::string name;
  std::string uid;
  auto operator<=>(const Coordinates&) const = default;
};

// Who may use an image under one repository's name.
struct Access {
  bool everyone = false;
  std::map<Coordinates, std::string> secrets;  // To the hash of the login.
  std::set<Coordinates> accounts;
  bool operator==(const Access&) const = default;
};

// Beyond this many secrets or accounts, a new one takes another's place. That one's pods then pull again.
inline constexpr size_t kMaxHolders = 1000;
Access Merged(Access access, const Access& more);

struct PullRecord {
  std::string image_id;
  WallTime updated_at;
  std::map<std::string, Access, std::less<>> by_repository;
};

inline constexpr std::string_view kIntentFolder = "image_manager/pulling";
inline constexpr std::string_view kRecordFolder = "image_manager/pulled";
// `image` is as the pod spells it.
std::string IntentPath(std::string_view image);
std::string PullRecordPath(std::string_view image_id);

std::string EncodeIntent(std::string_view image);
Result<std::string> DecodeIntent(std::string_view bytes);
std::string EncodePullRecord(const PullRecord& record);
Result<PullRecord> DecodePullRecord(std::string_view bytes);

}  // namespace podloop
