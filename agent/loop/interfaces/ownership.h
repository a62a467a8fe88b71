#pragma once

// What the loop and the static sources ask each other about whose a pod on the node is.

#include <optional>

#include "api/pod.h"

namespace podloop {

// Keeps a source's doubt narrow while it has not been heard in full.
class SourceDoubts {
 public:
  virtual ~SourceDoubts() = default;

  // `name` has the node suffix. `on_record` says that podloop has run the pod, so that its manifest was once read.
  virtual bool MayWantPod(const std::string& ns, const std::string& name, bool on_record) const = 0;
  // Whether a manifest that has been read, valid or not, has this UID.
  virtual bool NamesUid(const PodUid& uid) const = 0;
  virtual bool IsReadable() const = 0;
};

struct UidHolder {
  std::optional<Source> source;  // Nothing if no node agent made it.
  std::string ns;
  std::string name;
  bool left_running = false;  // An earlier agent started it, and no source has asked for it since.
};

// The node tells pods apart by UID alone, so a second pod must wait until the first has gone.
class UidHolders {
 public:
  virtual ~UidHolders() = default;

  // Until then HolderOf knows only of the pods that podloop has on record.
  virtual bool HasListedRuntime() const = 0;
  virtual std::optional<UidHolder> HolderOf(const PodUid& uid) const = 0;
};

}  // namespace podloop
