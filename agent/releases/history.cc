#include "agent/releases/history.h"

#include <fmt/format.h>

#include "agent/releases/ledger_codec.h"
#include "agent/releases/pinned_images.h"
#include "api/schema/pod_codec.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr CheckpointKind kLedgers{"releases", 2};
constexpr CheckpointKind kManifests{"revisions", 1};

std::string ManifestRecord(std::string_view name, int number) { return fmt::format("{}/{}", name, number); }

bool NeedsMirror(const Ledger& ledger) {
  return ledger.generation > 0 || ledger.revisions.size() > 1 ||
         std::ranges::any_of(ledger.revisions, &Revision::WasReady);
}

}  // namespace

RevisionHistory::RevisionHistory(Loop& loop, Checkpoints& checkpoints)
    : ledgers_(checkpoints, kLedgers, "releases-mirror"),
      manifests_(checkpoints, kManifests, "revisions-mirror"),
      data_(loop, checkpoints) {}

std::map<std::string, StoredRelease> RevisionHistory::Load() {
  std::map<std::string, StoredRelease> releases;
  std::set<std::string> whole;  // Both copies are there, and agree.
  ledgers_.Load([&](const Checkpoints::Record& record) {
    const auto [known, first] = releases.try_emplace(record.name);
    const int64_t lead = StoredGeneration(record.data) - known->second.ledger.generation;
    if (first || lead > 0) known->second = Decode(record);
    if (!first && lead == 0) whole.insert(record.name);
  });
  for (auto& [name, release] : releases) {
    std::set<std::string> ids;
    for (const auto& [number, data] : release.ledger.data) {
      for (const auto& [object, kept] : data) {
        if (kept.object) ids.insert(data_.IdOf(kept.object));
      }
    }
    data_.Hold(name, std::move(ids));
    if (NeedsMirror(release.ledger) && !whole.contains(name)) Save(name, release.ledger, release.running);
  }
  data_.Sweep();
  return releases;
}

StoredRelease RevisionHistory::Decode(const Checkpoints::Record& record) const {
  const JsonView stored(record.data);
  StoredRelease release{LoadLedger(stored, record.version, [this](const std::string& id) { return data_.Find(id); }),
                        nullptr};
  if (release.ledger.running == 0) return release;
  if (const auto pod = LoadPod(stored["manifest"])) {
    release.running = WithImages(*pod, release.ledger.pinned_images);
  } else {
    log::Error("a stored revision cannot be read: {}; the file is used instead", pod.error().message);
    release.ledger.Retire(release.ledger.removed_at);
  }
  return release;
}

void RevisionHistory::Save(const std::string& name, Ledger& ledger, const PodPtr& running) {
  if (NeedsMirror(ledger)) ++ledger.generation;
  std::set<std::string> ids;
  json::object stored =
      StoreLedger(ledger, [&](const DataPtr& object) { return *ids.insert(data_.IdOf(object)).first; });
  if (running) stored["manifest"] = StorePod(*running);
  if (NeedsMirror(ledger)) {
    ledgers_.Save(name, std::move(stored));
  } else {
    ledgers_.SaveSingle(name, std::move(stored));
  }
  data_.Hold(name, std::move(ids));
}

void RevisionHistory::Forget(const std::string& name, const Ledger& ledger) {
  for (const Revision& revision : ledger.revisions) EraseManifest(name, revision.number);
  ledgers_.Erase(name);
  data_.Hold(name, {});
}

// Only a revision that was Ready is ever gone back to.
void RevisionHistory::SaveManifest(std::string_view name, const Revision& revision, const Pod& pod) {
  if (revision.WasReady()) {
    manifests_.Save(ManifestRecord(name, revision.number), StorePod(pod));
  } else {
    manifests_.SaveSingle(ManifestRecord(name, revision.number), StorePod(pod));
  }
}

Task<Status> RevisionHistory::FlushRevision(std::string name, int number) {
  if (Status stored = co_await manifests_.Flush(ManifestRecord(name, number)); !stored) co_return stored;
  co_return co_await data_.Flush(name);
}

Task<Result<PodPtr>> RevisionHistory::LoadManifest(std::string name, int number) {
  const auto record = co_await manifests_.Read(ManifestRecord(name, number));
  const auto pod = record ? LoadPod(record->data) : record.error();
  if (pod) co_return *pod;
  const bool lost = record || record.Is(Code::kNotFound) || record.Is(Code::kInvalid);
  co_return Error{fmt::format("revision {} of {} cannot be read: {}", number, name, pod.error().message),
                  lost ? Code::kNotFound : Code::kUnavailable};
}

void RevisionHistory::EraseManifest(std::string_view name, int number) {
  manifests_.Erase(ManifestRecord(name, number));
}

}  // namespace podloop
