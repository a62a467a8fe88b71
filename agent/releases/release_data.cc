#include "agent/releases/release_data.h"

namespace podloop {

void DataUsers::Set(const std::string& release, const std::string& ns, const std::set<DataName>& objects) {
  Erase(release);
  for (const DataName& object : objects) by_object_.emplace(by_release_[release].emplace_back(ns, object), release);
}

void DataUsers::Erase(const std::string& release) {
  if (const auto earlier = by_release_.extract(release)) {
    for (const Object& object : earlier.mapped()) by_object_.erase({object, release});
  }
}

std::vector<std::string> DataUsers::Of(const std::string& ns, const DataName& object) const {
  const Object key(ns, object);
  std::vector<std::string> releases;
  for (auto use = by_object_.lower_bound({key, ""}); use != by_object_.end() && use->first == key; ++use) {
    releases.push_back(use->second);
  }
  return releases;
}

Task<> ReleaseData::Read(PodPtr wanted) {
  stale_ = false;
  const PodPtr running = record_.running();
  const PodPtr any = wanted ? wanted : running;
  if (!any) co_return;
  std::set<DataName> objects = DataNamesOf(any->spec);
  if (running) objects.merge(DataNamesOf(running->spec));
  for (const auto& [number, data] : record_.ledger().data) {
    for (const auto& [object, kept] : data) objects.insert(object);
  }
  users_.Set(record_.name(), any->ns, objects);
  keeper_.SetFiles(co_await ReadData(parts_.references, any, std::move(objects)), parts_.loop.Now());
  file_config_ = wanted ? VersionOf(*wanted).config : "";
  running_config_ = running ? keeper_.RunningConfig(record_.ledger(), *running) : "";
  NoteLateConfig();
}

// A first version starts before its data has come, and then reads that without a restart.
void ReleaseData::NoteLateConfig() {
  Ledger& ledger = record_.ledger();
  const bool lacks_config = !running_config_.empty() && ledger.RunningVersion().config.empty();
  if (!lacks_config || !HasAllFor(*record_.running())) return;
  ledger.Find(ledger.running)->config = running_config_;
  keeper_.Begin(ledger, *record_.running(), /*before=*/0);
  if (!record_.IsDeferred()) record_.Save();
}

void ReleaseData::Clear() {
  users_.Erase(record_.name());
  keeper_ = {};
  stale_ = true;
}

PodVersion ReleaseData::VersionOf(const Pod& pod) const {
  const bool known = pod.options.restart_on_config_change && HasAllFor(pod);
  return {pod.manifest_hash, known ? ConfigOf(pod, keeper_.files()) : ""};
}

PodVersion ReleaseData::FileVersion(const Pod& wanted) const {
  const bool runs = record_.running() && record_.running()->manifest_hash == wanted.manifest_hash;
  return {wanted.manifest_hash, runs ? running_config_ : file_config_};
}

void ReleaseData::Begin(int before) {
  keeper_.Begin(record_.ledger(), *record_.running(), before);
  running_config_ = record_.ledger().RunningVersion().config;
}

Task<> ReleaseData::Restore(PodPtr wanted) {
  co_await Read(std::move(wanted));
  keeper_.Restore(record_.ledger());
}

DataKeeper::Finding ReleaseData::Observe(const Pod& pod, const PodStatus& status, bool steady) {
  return keeper_.Observe(record_.ledger(), pod, status, steady, running_config_, parts_.loop.Now());
}

DataKeeper::Finding ReleaseData::Review(const Pod* wanted) {
  // There is another round, with what the files hold now.
  if (stale_) return {};
  const auto& is_being_written = parts_.host.is_being_written;
  if (wanted != nullptr && is_being_written && is_being_written(*wanted)) keeper_.NoteWriting(parts_.loop.Now());
  return keeper_.Review(record_.ledger(), wanted, parts_.loop.Now());
}

std::optional<DataPtr> ReleaseData::CopyToServe(const Pod& pod, const Pod* wanted, const DataName& object) const {
  const PodPtr& running = record_.running();
  if (!running || running->manifest_hash != pod.manifest_hash) return std::nullopt;
  return keeper_.CopyToServe(record_.ledger(), *running, wanted, object, parts_.loop.Now());
}

}  // namespace podloop
