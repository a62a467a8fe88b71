#include "agent/sources/manifest_file.h"

namespace podloop {

std::string_view Name(FileState state) {
  static constexpr std::string_view kNames[] = {"loaded", "last-good", "invalid", "skipped", "writing", "removed"};
  return kNames[static_cast<size_t>(state)];
}

FileState ManifestFile::State() const {
  if (unsettled) return *unsettled;
  if (!skip_reason.empty()) return FileState::kSkipped;
  if (!good) return FileState::kInvalid;
  return HasErrors(findings.problems) ? FileState::kLastGood : FileState::kLoaded;
}

FileReport ManifestFile::Report(const std::string& path, const ObjectTable& objects) const {
  FileReport report{
      .path = path,
      .state = State(),
      .skip_reason = skip_reason,
      .problems = findings.problems,
      .skipped_objects = findings.skipped,
      .unused_pods = findings.unused_pods,
      .wait = wait,
  };
  if (!good) return report;
  for (const FileObject& object : good->objects) {
    const ObjectKey key = object.Key();
    const std::string& winner = objects.OffersOf(key).begin()->first;
    report.objects.push_back(
        {std::string(Name(key.kind)), key.ns, key.name, object.line, winner == path ? "" : winner});
    if (std::optional<Problem> clash = objects.ClashOf(path, key)) report.problems.push_back(std::move(*clash));
  }
  return report;
}

}  // namespace podloop
