#pragma once

// One manifest file, read and checked as the API server would.

#include <string>
#include <string_view>
#include <vector>

#include "api/document/document.h"
#include "api/references.h"

namespace podloop {

// A valid Pod, before it is renamed for a node: see MakeStaticPod. Do not keep it longer than needed.
struct ManifestPod {
  std::string ns;
  std::string name;
  int line = 0;
  json::value object;  // With defaults, without unknown fields and status.
  // The unknown and duplicate fields that it must not run without, each as "spec.securityContex: unknown field".
  std::vector<std::string> lost_fields;
};

struct ManifestData {
  DataPtr data;
  int line = 0;
  json::value object;
};

struct SkippedObject {
  std::string kind;
  std::string name;
  int line = 0;
  bool known = true;   // False for a kind that neither Kubernetes nor an extension could have.
  std::string reason;  // With what to do instead.
};

struct Manifest {
  // The objects that are valid by themselves, in file order, even when others have errors.
  std::vector<ManifestPod> pods;
  std::vector<ManifestData> data;
  std::vector<SkippedObject> skipped;  // Each has a warning too.
  // By line. A file without any document is an error, and so are two objects of one kind and name, and a kind
  // that looks like a misspelling of one that podloop reads.
  std::vector<Problem> problems;

  bool IsValid() const { return !HasErrors(problems); }
};

// `file` is only for messages.
Manifest ReadManifest(std::string_view bytes, std::string_view file);

// Why a file of this name in a manifest folder is not read, such as "backup file"; empty if it is read.
std::string_view SkipReason(std::string_view file_name);

}  // namespace podloop
