#pragma once

#include "agent/sources/object_table.h"
#include "agent/sources/report.h"

namespace podloop {

// What is known of one file of a static source.
struct ManifestFile {
  std::optional<FileContents> good;  // Its last good version.
  FileFindings findings;
  std::string skip_reason;
  std::optional<FileState> unsettled;  // kWriting or kRemoved.
  FileWait wait = FileWait::kWriter;
  uint64_t identity = 0;  // See IdentityOf.

  bool IsBeingWritten() const { return unsettled == FileState::kWriting; }
  bool HasJustGone() const { return unsettled == FileState::kRemoved; }
  FileState State() const;
  FileReport Report(const std::string& path, const ObjectTable& objects) const;
};

}  // namespace podloop
