#pragma once

// What one manifest file holds.

#include <optional>
#include <set>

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
  std::set<std::string> oddities;  // Its unknown fields and its skipped objects, which an edit may keep.

  bool SameAs(const FileContents& other) const;
};

// What there is to say about a file as it is now.
struct FileFindings {
  uint64_t fingerprint = 0;  // Of its bytes; 0 if they could not be read.
  std::vector<Problem> problems;
  std::vector<SkippedObject> skipped;
  std::vector<std::string> unused_pods;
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

json::value StoreContents(const FileContents& contents);
Result<FileContents> LoadContents(JsonView stored);

}  // namespace podloop
