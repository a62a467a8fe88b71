#pragma once

#include <map>

#include "agent/loop/interfaces/ownership.h"
#include "agent/sources/contents.h"

namespace podloop {

// Which pod of which file has each UID. A copy of a dumped pod keeps its metadata.uid, and must not take that pod's
// place.
class UidClaims {
 public:
  struct Refusal {
    FileObject object;
    std::string message;
  };

  // Until then the pods on the node do not count.
  void Connect(const UidHolders& holders) { holders_ = &holders; }
  void Add(const std::string& path, const FileObject& object);
  void Remove(const std::string& path, const FileObject& object);
  bool Contains(const PodUid& uid) const;
  bool Has(const std::string& path, const FileObject& object) const;
  std::optional<UidHolder> HolderOf(const PodUid& uid) const;

  // `earlier` is the file that `contents` is an edit of, whose pods may hand their UIDs on.
  std::vector<Refusal> Check(const std::string& earlier, const FileContents& contents) const;
  // What becomes of a pod in it depends on the pods on the node, which are not known yet.
  bool NeedsRuntimeList(const std::string& earlier, const FileContents& contents) const;

 private:
  using Claims = std::map<std::pair<PodUid, ObjectKey>, std::set<std::string>>;
  Claims::const_iterator First(const PodUid& uid) const;
  // The pod that has the UID of `object`, described, in the files or on the node; empty if it is free.
  std::string OwnerOf(const FileObject& object, const std::string& earlier) const;

  const UidHolders* holders_ = nullptr;
  Claims claims_;
};

}  // namespace podloop
