#pragma once

#include "agent/apps/stage.h"
#include "agent/releases/image_check.h"

namespace podloop::apps {

// Finds out whether every pod of a revision could start now, and keeps asking until it is so. Meanwhile it pulls the
// images, and last of all it makes the claims.
class ReleaseGate {
 public:
  struct Subject {
    std::string app;
    int revision = 0;
    std::shared_ptr<const Blueprint> blueprint;
    std::shared_ptr<const Blueprint> running;  // May be null.
    std::shared_ptr<const Blueprint> whole;    // The last to have been Ready. May be null.
    StringMap restored_images;                 // For a rollback: the ids that ran, by name.
  };

  // `on_open` is called once, from the loop, and must not destroy the gate.
  ReleaseGate(Stage& stage, Subject subject, std::function<void(Clearance)> on_open);
  ~ReleaseGate();

  int revision() const { return subject_.revision; }
  // Whether it made up this pod, to pull its images.
  bool IsSample(const PodUid& uid) const { return samples_.contains(uid); }
  // Empty until the first check has found one.
  const std::string& obstacle() const { return obstacle_; }
  // Whether the obstacle is one that waiting alone will not mend.
  bool is_refused() const { return refused_; }

 private:
  Task<> Run();
  Task<Status> Check(Clearance& clearance);
  Status CheckNames();
  Status CheckRoom(const Clearance& clearance);
  const Workload* UnchangedFrom(const Workload& workload) const;
  Error Refuse(Error error);
  Task<Status> CheckWorkload(const Workload& workload, Clearance& clearance);
  Task<Status> CheckImage(PodPtr pod, ImageUse use, Clearance& clearance);
  Task<Status> ProvideClaims();
  PodPtr SampleOf(const Workload& workload);
  void Show(std::string obstacle, bool refused = false);

  Stage& stage_;
  Subject subject_;
  std::function<void(Clearance)> on_open_;
  ImageCheck images_;
  std::set<PodUid> samples_;
  std::string obstacle_;
  bool refused_ = false;
  bool check_refuses_ = false;  // Of the check under way.
  TaskGroup tasks_;
};

}  // namespace podloop::apps
