#include "agent/sources/contents.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

// Format 1 did not note duplicates, so the next edit may keep any.
constexpr std::string_view kAnyDuplicate = "duplicates";

bool MayBeTypo(const Problem& problem) {
  using enum Problem::Kind;
  return problem.kind == kUnknownField || problem.kind == kUnknownKind || problem.kind == kDuplicateField;
}

std::string ToleranceKey(const Problem& problem) { return problem.object + ": " + problem.key; }

bool IsTolerated(const FileContents& good, const Problem& problem) {
  // Format 1 noted the key without its object.
  return good.tolerated.contains(ToleranceKey(problem)) || good.tolerated.contains(problem.key) ||
         (problem.kind == Problem::Kind::kDuplicateField && good.tolerated.contains(std::string(kAnyDuplicate)));
}

std::string ToleranceKey(const SkippedObject& skipped) { return skipped.kind + "/" + skipped.name; }

// An object of `good` that `edit` no longer has.
std::optional<ObjectKey> FirstLost(const FileContents& good, const FileContents& edit) {
  std::set<ObjectKey> kept;
  for (const FileObject& object : edit.objects) kept.insert(object.Key());
  for (const FileObject& object : good.objects) {
    if (!kept.contains(object.Key())) return object.Key();
  }
  return std::nullopt;
}

size_t CountContainers(const FileContents& contents) {
  size_t count = 0;
  for (const FileObject& object : contents.objects) count += object.pod ? object.pod->spec.containers.size() : 0;
  return count;
}

}  // namespace

ObjectKey DataKey(DataKind kind, std::string ns, std::string name) {
  return {kind == DataKind::kSecret ? ObjectKey::Kind::kSecret : ObjectKey::Kind::kConfigMap, std::move(ns),
          std::move(name)};
}

std::string_view Name(ObjectKey::Kind kind) {
  return kind == ObjectKey::Kind::kPod ? "Pod" : kind == ObjectKey::Kind::kSecret ? "Secret" : "ConfigMap";
}

std::string Describe(const ObjectKey& key) { return fmt::format("{} {}/{}", Name(key.kind), key.ns, key.name); }

ObjectKey FileObject::Key() const {
  return pod ? ObjectKey{ObjectKey::Kind::kPod, pod->ns, pod->manifest_name}
             : DataKey(data->kind, data->ns, data->name);
}

bool FileObject::SameAs(const FileObject& other) const {
  if (pod && other.pod) {
    return pod->manifest_hash == other.pod->manifest_hash && pod->uid == other.pod->uid &&
           pod->origin == other.pod->origin && pod->unsupported == other.pod->unsupported;
  }
  if (data && other.data) return data == other.data || *data == *other.data;
  return !*this && !other;
}

bool FileContents::SameAs(const FileContents& other) const {
  return identity == other.identity && tolerated == other.tolerated &&
         std::ranges::equal(objects, other.objects, &FileObject::SameAs);
}

FileReading ReadContents(std::string_view bytes, const StaticOrigin& from) {
  Manifest manifest = ReadManifest(bytes, from.origin);
  FileReading reading{.findings = {std::move(manifest.problems), std::move(manifest.skipped)}};
  for (const ManifestPod& entry : manifest.pods) {
    if (const auto pod = MakeStaticPod(entry, from)) {
      reading.contents.objects.push_back({.pod = *pod, .line = entry.line});
    } else {
      reading.findings.problems.push_back({from.origin, entry.line, "metadata.name", pod.error().message});
    }
  }
  for (const ManifestData& entry : manifest.data) {
    reading.contents.objects.push_back({.data = entry.data, .line = entry.line});
  }
  for (const Problem& problem : reading.findings.problems) {
    if (MayBeTypo(problem)) reading.contents.tolerated.insert(ToleranceKey(problem));
  }
  for (const SkippedObject& skipped : reading.findings.skipped)
    reading.contents.tolerated.insert(ToleranceKey(skipped));
  if (!reading.findings.problems.empty()) reading.findings.mentions = FindMentions(bytes);
  const std::string_view text = Trim(bytes);
  reading.contents.lines = std::ranges::count(text, '\n');
  reading.contents.last_line = Fingerprint(Trim(text.substr(text.rfind('\n') + 1)));
  return reading;
}

FileReading Unreadable(std::string path, std::string why) {
  return {.findings = {.problems = {{.file = std::move(path), .message = std::move(why)}}}};
}

void RefuseSuspectEdit(const FileContents& good, FileReading& edit) {
  std::vector<Problem>& problems = edit.findings.problems;
  if (problems.empty()) return;
  const std::optional<ObjectKey> lost = HasErrors(problems) ? std::nullopt : FirstLost(good, edit.contents);
  const auto is_new = [&](const SkippedObject& skipped) { return !good.tolerated.contains(ToleranceKey(skipped)); };
  // As when a Pod has been rewritten as a Deployment.
  const bool replaces = lost && std::ranges::any_of(edit.findings.skipped, is_new);
  for (Problem& problem : problems) {
    if (problem.severity == Severity::kError) continue;
    if (MayBeTypo(problem) && !IsTolerated(good, problem)) {
      problem.message += " (new in this edit, so the edit is not used)";
      problem.severity = Severity::kError;
    } else if (replaces && problem.kind == Problem::Kind::kSkippedKind) {
      problem.message += fmt::format(" (this edit also drops {}, so it is not used)", Describe(*lost));
      problem.severity = Severity::kError;
    }
  }
}

bool IsCutShort(const FileContents& good, const FileReading& edit) {
  const FileContents& now = edit.contents;
  if (HasErrors(edit.findings.problems)) return false;
  if (FirstLost(good, now)) return true;
  // Containers often end in the same line.
  return now.lines < good.lines && (now.last_line != good.last_line || CountContainers(now) < CountContainers(good)) &&
         !std::ranges::equal(good.objects, now.objects, &FileObject::SameAs);
}

json::value StoreContents(const FileContents& contents) {
  json::array objects;
  for (const FileObject& object : contents.objects) {
    json::object entry;
    entry[Name(object.Key().kind)] = object.pod ? StorePod(*object.pod) : json::value(EncodeDataObject(*object.data));
    objects.emplace_back(std::move(entry));
  }
  return json::object{{"objects", std::move(objects)},
                      {"identity", std::to_string(contents.identity)},
                      {"oddities", ToJson(std::vector(contents.tolerated.begin(), contents.tolerated.end()))}};
}

Result<FileContents> LoadContents(JsonView stored, int format) {
  FileContents contents{.identity = ParseNumber<uint64_t>(stored["identity"].Text()).value_or(0)};
  if (format == 1) contents.tolerated.emplace(kAnyDuplicate);
  for (const JsonView entry : stored["objects"].Items()) {
    if (entry["Pod"]) {
      const auto pod = LoadPod(entry["Pod"]);
      if (!pod) return pod.error();
      contents.objects.push_back({.pod = *pod});
    } else {
      const auto data = entry["Secret"] ? DecodeDataObject(entry["Secret"], DataKind::kSecret)
                                        : DecodeDataObject(entry["ConfigMap"], DataKind::kConfigMap);
      if (!data) return data.error();
      contents.objects.push_back({.data = *data});
    }
  }
  for (const JsonView key : stored["oddities"].Items()) contents.tolerated.insert(key.String());
  return contents;
}

}  // namespace podloop
