#include "agent/sources/object_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace podloop {

void ObjectTable::Offer(const std::string& path, FileObject& object) {
  Slot& slot = slots_[object.Key()];
  if (object.SameAs(slot.used)) object = {slot.used.pod, slot.used.data, object.line};
  slot.offers[path] = object;
  Touch(path, object.Key());
}

void ObjectTable::Withdraw(const std::string& path, const ObjectKey& key) {
  slots_[key].offers.erase(path);
  Touch(path, key);
}

std::vector<FileObject> ObjectTable::Expire(TimePoint now) {
  for (const ObjectKey& key : std::exchange(edited_, {})) {
    if (Find(key) && OffersOf(key).empty()) lingering_.emplace(key, now + kSettleTime);
  }
  std::vector<FileObject> expired;
  std::erase_if(lingering_, [&](const auto& entry) {
    const auto& [key, until] = entry;
    const bool is_back = !OffersOf(key).empty();
    if (!is_back && now < until) return false;
    if (!is_back) expired.push_back(Find(key));
    touched_.try_emplace(key);
    return true;
  });
  return expired;
}

std::optional<TimePoint> ObjectTable::NextExpiry() const {
  if (lingering_.empty()) return std::nullopt;
  return std::ranges::min_element(lingering_, {}, [](const auto& entry) { return entry.second; })->second;
}

std::vector<ObjectTable::Change> ObjectTable::Resolve(const std::function<bool(const std::string&)>& has_just_gone,
                                                      std::vector<Problem>& problems) {
  std::vector<Change> changes;
  for (const auto& [key, paths] : std::exchange(touched_, {})) {
    Slot& slot = slots_[key];
    // Those that have gone come first, so that a renamed file does not clash with itself.
    std::vector<std::string> staying;
    for (const std::string& path : paths) {
      if (!slot.offers.contains(path) || has_just_gone(path)) {
        slot.NoteGone(path);
      } else {
        staying.push_back(path);
      }
    }
    for (const std::string& path : staying) slot.NoteStaying(path, problems);
    if (lingering_.contains(key)) continue;
    const FileObject winner = slot.offers.empty() ? FileObject() : slot.offers.begin()->second;
    if (!winner.SameAs(slot.used)) changes.push_back({key, std::exchange(slot.used, winner), winner});
    if (!winner) slots_.erase(key);
  }
  return changes;
}

FileObject ObjectTable::Find(const ObjectKey& key) const {
  const auto slot = slots_.find(key);
  return slot == slots_.end() ? FileObject() : slot->second.used;
}

const ObjectTable::Offers& ObjectTable::OffersOf(const ObjectKey& key) const {
  static const Offers kNone;
  const auto slot = slots_.find(key);
  return slot == slots_.end() ? kNone : slot->second.offers;
}

std::optional<Problem> ObjectTable::ClashOf(const std::string& path, const ObjectKey& key) const {
  return slots_.at(key).ClashOf(path);
}

std::vector<PodPtr> ObjectTable::Pods() const {
  std::vector<PodPtr> pods;
  for (const auto& [key, slot] : slots_) {
    if (slot.used.pod) pods.push_back(slot.used.pod);
  }
  return pods;
}

std::optional<Problem> ObjectTable::Slot::ClashOf(const std::string& path) const {
  const auto offer = offers.find(path);
  if (offer == offers.end() || !staying.contains(path) || staying.begin()->first == path) return std::nullopt;
  const std::string object = Describe(offer->second.Key());
  return Problem{
      .file = path,
      .line = offer->second.line,
      .message =
          fmt::format("{} is also in {}, which is used because its name sorts first", object, staying.begin()->first),
      .object = object,
  };
}

void ObjectTable::Slot::NoteGone(const std::string& path) {
  staying.erase(path);
  if (!staying.empty()) staying.begin()->second = false;
}

void ObjectTable::Slot::NoteStaying(const std::string& path, std::vector<Problem>& problems) {
  auto loser = staying.try_emplace(path, false).first;
  if (loser == staying.begin()) ++loser;
  if (loser == staying.end() || loser->second) return;
  if (std::optional<Problem> clash = ClashOf(loser->first)) {
    problems.push_back(std::move(*clash));
    loser->second = true;
  }
}

}  // namespace podloop
