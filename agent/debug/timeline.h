#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/why/facts.h"
#include "api/event.h"
#include "base/loop/loop.h"

namespace podloop::debug {

// What has lately happened to each pod, by namespace/name, so that it spans edits and outlives a removal.
class Timeline {
 public:
  static constexpr size_t kPodBytes = 4 << 10;
  static constexpr size_t kNodeBytes = 16 << 10;
  static constexpr size_t kMessageBytes = 400;
  static constexpr size_t kDepartedPods = 32;
  static constexpr Duration kDepartedTime = 15min;

  // An app's own events go by this in place of a pod's name.
  static std::string KeyOfApp(std::string_view app) { return "/" + std::string(app); }

  // `present` names the pods and the apps that are on the node.
  Timeline(Loop& loop, std::function<std::set<std::string>()> present);

  // The node's own events have an empty `pod`. `app` is that which the pod belongs to.
  void Add(const std::string& pod, const Event& event, std::string_view app = "");
  void NoteDeparture();

  // Oldest first.
  std::vector<TimelineEntry> Of(const std::string& pod) const;
  std::vector<std::string> Pods() const;
  std::vector<std::string> Apps() const;

 private:
  struct Packed {
    WallTime at;
    WallTime first_at;
    Duration took;
    uint32_t count;
    Event::Kind kind;
    std::optional<ProbeKind> failed_probe;
    std::string text;  // Reason, container and message, a line each.
  };
  struct Story {
    std::string app;
    std::vector<Packed> entries;
  };
  void ForgetDeparted();

  Loop& loop_;
  std::function<std::set<std::string>()> present_;
  std::map<std::string, Story> pods_;
  size_t sweep_at_size_ = kDepartedPods;
  Timer sweep_;
};

std::string_view Name(Event::Kind kind);

}  // namespace podloop::debug
