#pragma once

#include <set>

#include "agent/releases/parts.h"

namespace podloop {

// Finds out whether a pod could start now, and keeps asking until it could. It pulls the images meanwhile.
class Gate {
 public:
  // `on_change` is called when it opens and when its obstacle changes.
  Gate(ReleaseParts& parts, PodPtr pod, std::function<void()> on_change);
  ~Gate();

  bool IsOpen() const { return open_; }
  // Nothing until the first check has found one.
  const std::optional<Cause>& obstacle() const { return obstacle_; }
  // The pod is known not to be able to start, as against not having been found able.
  bool IsBlocked() const;
  void CheckNow() { poked_.Notify(); }
  // Closes an open gate, and checks again after a while.
  void Hold(Cause obstacle);

 private:
  Task<> Run(Duration delay);
  // These two give the first obstacle, or nothing.
  Task<std::optional<Cause>> Check();
  std::optional<Cause> CheckAdmission() const;
  Task<Status> CheckImage(std::string container);
  Task<> AwaitImport(std::string image);
  void Show(Cause obstacle);

  ReleaseParts& parts_;
  PodPtr pod_;
  std::function<void()> on_change_;
  bool open_ = false;
  std::optional<Cause> obstacle_;
  std::set<std::string> pulled_;  // Containers.
  Condition poked_;
  TaskGroup tasks_;
};

// Fails while a pod of another name or source has this one's UID.
Status CheckUidIsFree(const PodDirectory& pods, const Pod& pod);

}  // namespace podloop
