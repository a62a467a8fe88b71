#pragma once

#include <map>

#include "agent/loop/interfaces/ownership.h"
#include "agent/sources/contents.h"

namespace podloop {

// Which pod of which file has each UID. A copy of a dumped pod keeps its metadata.uid, and must not take that pod's
// place.
class UidClaims {
 public:
  void Add(const std::string& path, const FileObject& object);
  void Remove(const std::string& path, const FileObject& object);
  bool Contains(const PodUid& uid) const;
  bool Has(const std::string& path, const FileObject& object) const;

  // The pod that has the UID of `object`, described, in the files or on the node; empty if it is free. `earlier` is the
  // file that this is an edit of, whose pods may hand their UIDs on.
  std::string OwnerOf(const FileObject& object, const std::string& earlier,
                      const std::optional<UidHolder>& holder) const;

 private:
  using Claims = std::map<std::pair<PodUid, ObjectKey>, std::set<std::string>>;
  Claims::const_iterator First(const PodUid& uid) const;

  Claims claims_;
};

// Whether `holder` is the static pod of this source, namespace and manifest name.
bool IsSamePod(const UidHolder& holder, const Pod& pod, std::string_view manifest_name);

}  // namespace podloop
