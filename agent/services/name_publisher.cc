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
  // Pods of one namespace as a rule get the same, and the setter shares what it is given in a row.
  std::multimap<std::string_view, const PodEntry*> readers;
  for (const auto& [uid, entry] : pods) {
    const bool told = told_.contains(KeyOf(uid));
    if (told ? !same : whole || IsWaiting(entry)) readers.emplace(entry.pod->ns, &entry);
  }
  for (const auto& [ns, entry] : readers) PublishTo(*entry, table_);
  all_have_table_ = true;
  if (table_.services.empty() && table_.locals.empty()) told_.clear();
}

bool NamePublisher::IsWaiting(const PodEntry& entry) const {
  return !told_.contains(KeyOf(entry.pod->uid)) && !AllRun(entry.status);
}

void NamePublisher::PublishTo(const PodEntry& entry, const NameTable& table) {
  if (&table != &table_ && table != table_) all_have_table_ = false;
  const PodKey key = KeyOf(entry.pod->uid);
  // Its file stays as it is until it runs again.
  if (entry.finished) {
    told_.erase(key);
    return;
  }
  std::vector<HostAlias> lines = NamesFor(*entry.pod, table, domain_);
  const uint64_t fingerprint = FingerprintOf(lines);
  const auto [told, added] = told_.try_emplace(key, fingerprint);
  if (added || std::exchange(told->second, fingerprint) != fingerprint) set_(entry.pod->uid, std::move(lines));
}

}  // namespace podloop::services
