#include "agent/debug/timeline.h"

#include <algorithm>
#include <array>

#include "base/words.h"

namespace podloop::debug {

// A failing step often repeats with a few others between.
constexpr size_t kFoldWindow = 4;

Timeline::Timeline(Loop& loop, std::function<std::set<std::string>()> present)
    : loop_(loop), present_(std::move(present)), sweep_(loop, [this] { ForgetDeparted(); }) {}

void Timeline::Add(const std::string& pod, const Event& event, std::string_view app) {
  if (pods_.size() >= sweep_at_size_) ForgetDeparted();
  Story& story = pods_[pod];
  story.app = app;
  std::vector<Packed>& entries = story.entries;
  const WallTime now = loop_.WallNow();
  Packed added{now,
               now,
               event.took,
               1,
               event.kind,
               event.failed_probe,
               event.reason + '\n' + event.container + '\n' + words::Shorten(event.message, kMessageBytes)};
  added.text.shrink_to_fit();

  const auto recent = entries.end() - static_cast<ptrdiff_t>(std::min(entries.size(), kFoldWindow));
  const auto same = std::find_if(
      recent, entries.end(), [&](const Packed& entry) { return entry.kind == added.kind && entry.text == added.text; });
  if (same != entries.end()) {
    added.first_at = same->first_at;
    added.count = same->count + 1;
    entries.erase(same);
  }

  size_t bytes = sizeof(Packed) + added.text.size();
  auto kept = entries.end();
  while (kept != entries.begin()) {
    bytes += sizeof(Packed) + std::prev(kept)->text.size();
    if (bytes > (pod.empty() ? kNodeBytes : kPodBytes)) break;
    --kept;
  }
  entries.erase(entries.begin(), kept);
  // Doubling would waste up to half of the budget.
  if (entries.size() == entries.capacity()) entries.reserve(entries.size() + 4);
  entries.push_back(std::move(added));
}

void Timeline::NoteDeparture() { sweep_.StartNoLaterThan(loop_.Now() + kDepartedTime); }

void Timeline::ForgetDeparted() {
  const std::set<std::string> present = present_();
  std::vector<std::pair<WallTime, std::string>> departed;
  for (const auto& [pod, story] : pods_) {
    if (!pod.empty() && !present.contains(pod)) departed.emplace_back(story.entries.back().at, pod);
  }
  std::ranges::sort(departed, std::greater());
  for (size_t rank = 0; rank < departed.size(); ++rank) {
    if (rank >= kDepartedPods || loop_.WallNow() - departed[rank].first >= kDepartedTime) {
      pods_.erase(departed[rank].second);
    } else {
      NoteDeparture();
    }
  }
  // Sweeps grow rarer as they grow longer, so the cost of an event stays flat.
  sweep_at_size_ = pods_.size() + kDepartedPods + present.size() / 8;
}

std::vector<TimelineEntry> Timeline::Of(const std::string& pod) const {
  std::vector<TimelineEntry> entries;
  const auto found = pods_.find(pod);
  if (found == pods_.end()) return entries;
  for (const Packed& packed : found->second.entries) {
    const size_t first = packed.text.find('\n');
    const size_t second = packed.text.find('\n', first + 1);
    entries.push_back({packed.at, packed.first_at, packed.count,
                       Event{.kind = packed.kind,
                             .reason = packed.text.substr(0, first),
                             .message = packed.text.substr(second + 1),
                             .container = packed.text.substr(first + 1, second - first - 1),
                             .took = packed.took,
                             .failed_probe = packed.failed_probe,
                             .app = found->second.app}});
  }
  return entries;
}

std::vector<std::string> Timeline::Pods() const {
  std::vector<std::string> pods;
  for (const auto& [pod, story] : pods_) {
    if (!pod.empty() && pod != KeyOfApp(story.app)) pods.push_back(pod);
  }
  return pods;
}

std::vector<std::string> Timeline::Apps() const {
  std::vector<std::string> apps;
  for (const auto& [key, story] : pods_) {
    if (key == KeyOfApp(story.app)) apps.push_back(story.app);
  }
  return apps;
}

std::string_view Name(Event::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames{"Normal", "Warning", "Manifest", "PLEG", "Probe", "Plan", "Call"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace podloop::debug
