#pragma once

#include <string>
#include <vector>

#include "api/schema/manifest.h"

namespace podloop {

enum class FileState {
  kLoaded,    // What it holds now is in use.
  kLastGood,  // It has an error, so its last good version is in use.
  kInvalid,   // It has an error and no good version.
  kSkipped,
  kWriting,  // It is not finished; any earlier version stays in use.
  kRemoved,  // It has just gone, and stays in use for a moment in case it comes back.
};

// Why a file is kWriting.
enum class FileWait {
  kWriter,
  kAppends,  // It was written in place and lacks its end, which may be yet to come.
  kRuntime,  // What becomes of a pod in it depends on what the runtime has.
};

struct ObjectReport {
  std::string kind;  // Pod, ConfigMap or Secret.
  std::string ns;
  std::string name;         // Without the node suffix.
  int line = 0;             // 0 if it comes from a stored version.
  std::string shadowed_by;  // The file whose object of this name is used instead, if any.
};

struct FileReport {
  std::string path;
  FileState state = FileState::kLoaded;
  std::string skip_reason;
  std::vector<Problem> problems;      // Of what it holds now, clashes with other files included.
  std::vector<ObjectReport> objects;  // Of the version in use.
  std::vector<SkippedObject> skipped_objects;
  // The pods that it names now but that are not used because of its errors, as namespace/name, where known.
  std::vector<std::string> unused_pods;
  FileWait wait = FileWait::kWriter;
};

// A manifest folder, a single file or a URL.
struct SourceReport {
  std::string location;
  std::string problem;    // Why it cannot be read; empty if it can.
  bool complete = false;  // As in PodSink::Replace.
  std::vector<FileReport> files;
};

// loaded, last-good, invalid, skipped, writing or removed.
std::string_view Name(FileState state);

}  // namespace podloop
