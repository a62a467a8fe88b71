#include "agent/releases/local_names.h"

#include <utility>

namespace podloop {
namespace {

// Each announcement rewrites a file for every pod of the namespace, so changes that come together share one.
constexpr Duration kGatherTime = 50ms;

}  // namespace

LocalNames::LocalNames(Loop& loop, StatusManager& statuses, Setter set)
    : loop_(loop),
      statuses_(statuses),
      set_(std::move(set)),
      announce_(loop, [this] { Announce(); }),
      subscription_(statuses.OnChange([this](const PodUid& uid) { Note(uid); })) {}

void LocalNames::Note(const PodUid& uid) {
  const StatusManager::Entry* entry = statuses_.Find(uid);
  if (entry == nullptr) {
    const auto known = namespace_of_.extract(uid);
    if (!known) return;
    namespaces_[known.mapped()].erase(uid);
    changed_.insert(known.mapped());
  } else {
    const Pod& pod = *entry->pod;
    if (pod.source != Source::kFile) return;
    // A pod that has ended keeps its address in its status, while the network may give it to another.
    Member member{pod.manifest_name, IsTerminal(entry->status.phase) ? Addresses() : entry->status.pod_ips};
    const bool added = namespace_of_.emplace(uid, pod.ns).second;
    Member& known = namespaces_[pod.ns][uid];
    if (!added && known == member) return;
    known = std::move(member);
    // The others have nothing to learn until it has an address.
    if (added && known.ips.empty()) return set_(uid, NamesOf(namespaces_[pod.ns]));
    changed_.insert(pod.ns);
  }
  announce_.StartNoLaterThan(loop_.Now() + kGatherTime);
}

std::vector<HostAlias> LocalNames::NamesOf(const Members& members) {
  std::vector<HostAlias> names;
  for (const auto& [uid, member] : members) {
    for (const std::string& ip : member.ips) names.push_back({ip, {member.name}});
  }
  return names;
}

void LocalNames::Announce() {
  for (const std::string& ns : std::exchange(changed_, {})) {
    const Members& members = namespaces_[ns];
    const std::vector<HostAlias> names = NamesOf(members);
    for (const auto& [uid, member] : members) set_(uid, names);
    if (members.empty()) namespaces_.erase(ns);
  }
}

}  // namespace podloop
