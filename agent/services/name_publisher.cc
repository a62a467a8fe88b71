#include "agent/services/name_publisher.h"

#include <algorithm>

namespace podloop::services {
namespace {

uint64_t FingerprintOf(const std::vector<HostAlias>& lines) {
  std::string text;
  for (const HostAlias& line : lines) text += line.ip + " " + Join(line.hostnames, " ") + "\n";
  return Fingerprint(text);
}

bool AllRun(const PodStatus& status) {
  return !status.containers.empty() && std::ranges::all_of(status.containers, [](const ContainerStatus& container) {
    return std::holds_alternative<Running>(container.state);
  });
}

}  // namespace

void NamePublisher::Publish(NameTable table, const PodEntries& pods, bool whole) {
  const bool same = all_have_table_ && table == table_;
  table_ = std::move(table);
  std::map<std::string_view, std::vector<const PodEntry*>> alike;  // By namespace.
  for (const auto& [uid, entry] : pods) {
    // Its file stays as it is until it runs again.
    if (entry.finished) continue;
    if (told_.contains(KeyOf(uid)) ? same : !whole && !IsWaiting(entry)) continue;
    if (GetsLocalNames(*entry.pod, table_)) {
      Tell(entry, LinesFor(*entry.pod, table_));
    } else {
      alike[entry.pod->ns].push_back(&entry);
    }
  }
  for (const auto& [ns, readers] : alike) {
    const Lines lines = LinesFor(*readers.front()->pod, table_);
    for (const PodEntry* entry : readers) Tell(*entry, lines);
  }
  all_have_table_ = true;
  if (table_.empty()) told_.clear();
}

bool NamePublisher::IsWaiting(const PodEntry& entry) const {
  return !told_.contains(KeyOf(entry.pod->uid)) && !AllRun(entry.status);
}

void NamePublisher::PublishTo(const PodEntry& entry, const NameTable& table) {
  if (table != table_) all_have_table_ = false;
  Tell(entry, LinesFor(*entry.pod, table));
}

NamePublisher::Lines NamePublisher::LinesFor(const Pod& pod, const NameTable& table) const {
  Lines lines{NamesFor(pod, table, domain_)};
  lines.fingerprint = FingerprintOf(lines.names);
  return lines;
}

void NamePublisher::Tell(const PodEntry& entry, const Lines& lines) {
  const auto [told, added] = told_.try_emplace(KeyOf(entry.pod->uid), lines.fingerprint);
  if (added || std::exchange(told->second, lines.fingerprint) != lines.fingerprint) set_(entry.pod->uid, lines.names);
}

}  // namespace podloop::services
