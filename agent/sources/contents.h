#pragma once

// What one manifest file holds.

#include <optional>
#include <set>

#include "agent/sources/mentions.h"
#include "api/schema/pod_codec.h"

namespace podloop {

struct ObjectKey {
  enum class Kind { kConfigMap, kSecret, kPod };
  Kind kind = Kind::kPod;
  std::string ns;
  std::string name;
  auto operator<=>(const ObjectKey&) const = default;
};
ObjectKey DataKey(DataKind kind, std::string ns, std::string name);
std::string_view Name(ObjectKey::Kind kind);
// "Pod default/web"
std::string Describe(const ObjectKey& key);

// A pod, a data object or nothing.
struct FileObject {
  PodPtr pod;
  DataPtr data;
  int line = 0;

  explicit operator bool() const { return pod || data; }
  ObjectKey Key() const;
  bool HasExplicitUid() const { return pod && pod->uid.value != pod->manifest_hash; }
  // Equal but for the line and the time it was seen.
  bool SameAs(const FileObject& other) const;
};

// A version of a file that can be used.
struct FileContents {
  std::vector<FileObject> objects;
  std::set<std::string> tolerated;  // Its unknown and duplicate fields and its skipped objects, which an edit may keep.
  uint64_t identity = 0;            // Of the file as it is now: see IdentityOf.
  // For IsCutShort. They are not stored.
  size_t lines = 0;
  uint64_t last_line = 0;

  bool SameAs(const FileContents& other) const;
};

// What there is to say about a file as it is now.
struct FileFindings {
  std::vector<Problem> problems;
  std::vector<SkippedObject> skipped;
  std::vector<std::string> unused_pods;
  Mentions mentions;   // Looked for only if there are problems.
  bool stray = false;  // See IsStray.
};

struct FileReading {
  FileContents contents;
  FileFindings findings;
};

// Takes long for a large file, so call it off the loop.
FileReading ReadContents(std::string_view bytes, const StaticOrigin& from);
FileReading Unreadable(std::string path, std::string why);
// Turns into errors the warnings that suggest that this edit of `good` is a mistake.
void RefuseSuspectEdit(const FileContents& good, FileReading& edit);
// Whether `edit` may be the first part of a file that is built anew by several appends.
bool IsCutShort(const FileContents& good, const FileReading& edit);

inline constexpr int kContentsFormat = 2;
json::value StoreContents(const FileContents& contents);
Result<FileContents> LoadContents(JsonView stored, int format);

}  // namespace podloop
