#pragma once

#include <map>

#include "agent/app/runtime_parts.h"
#include "agent/loop/core.h"
#include "agent/releases/releases.h"
#include "agent/releases/static_references.h"
#include "agent/sources/adoption.h"
#include "agent/sources/file_source.h"
#include "agent/sources/url_source.h"

namespace podloop {

// Files and the URL -> adoption -> releases -> the loop. Declare it before the core, whose tasks run inside it.
class StaticPods {
 public:
  explicit StaticPods(NodeBasics& basics);

  // What the loop asks of these sources.
  void AddTo(CoreParts& core);
  void Start(RuntimeParts& runtime, Core& core);

  // The rest is for after Start.
  Releases& releases() { return *releases_; }
  // Null without staticPodPath.
  FileSource* files() { return file_source_ ? &*file_source_ : nullptr; }
  // Nothing until each source has been read or found unreadable.
  std::optional<std::vector<std::string>> ImagesToSpare() const;
  std::vector<SourceReport> Reports() const;
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  ReleaseParts PartsForReleases(RuntimeParts& runtime, Core& core);

  NodeBasics& basics_;
  std::map<Source, ManifestStore> stores_;               // Of the sources that are configured.
  std::optional<StaticReferences> source_references_;    // What the stores hold.
  std::optional<StaticReferences> revision_references_;  // What a pod in the loop reads.
  std::optional<Releases> releases_;
  std::optional<Adoption> adoption_;
  std::optional<FileSource> file_source_;
  std::optional<UrlSource> url_source_;
  std::vector<Subscription> data_changes_;
};

}  // namespace podloop
