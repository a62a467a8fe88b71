#include "agent/sources/doubtful_files.h"

#include <filesystem>

namespace podloop {

void DoubtfulFiles::Update(const std::string& path, const ManifestFile& file) {
  Erase(path);
  const FileFindings& findings = file.findings;
  const bool lacks_good_version = !file.good && file.skip_reason.empty() && !findings.stray;
  if (lacks_good_version) (findings.problems.empty() ? unread_ : invalid_).insert(path);
  if (file.HasJustGone()) {
    if (file.good) gone_.Set(path, RenameMarks(path, file.identity));
    return;
  }
  if (!file.IsBeingWritten() && !HasErrors(findings.problems)) return;

  if (file.IsBeingWritten() && file.wait == FileWait::kRuntime) awaiting_runtime_.insert(path);
  if (findings.stray) {
    // Only as the very same file can it have been a manifest.
    if (file.identity != 0) faulty_.Set(path, {file.identity});
    return;
  }
  std::vector<uint64_t> marks = RenameMarks(path, file.identity);
  marks.insert(marks.end(), findings.mentions.marks.begin(), findings.mentions.marks.end());
  if (lacks_good_version && (file.IsBeingWritten() || findings.mentions.nameless)) {
    nameless_.insert(path);
    marks.push_back(NameMark("Pod", std::filesystem::path(path).stem().native()));
  }
  faulty_.Set(path, std::move(marks));
}

void DoubtfulFiles::Erase(const std::string& path) {
  for (auto* paths : {&invalid_, &unread_, &nameless_, &awaiting_runtime_}) paths->erase(path);
  for (FileIndex* index : {&faulty_, &gone_}) index->Set(path, {});
}

std::vector<std::string> DoubtfulFiles::PathsWithoutGoodVersion() const {
  std::vector<std::string> paths(invalid_.begin(), invalid_.end());
  paths.insert(paths.end(), unread_.begin(), unread_.end());
  return paths;
}

}  // namespace podloop
