#include "agent/releases/ledger_codec.h"

#include <algorithm>
#include <array>

namespace podloop {
namespace {

constexpr std::array<std::string_view, 3> kFates{"untouched", "changed", "dropped"};

json::array StoreKeptData(const KeptData& data, const IdOfData& id_of) {
  json::array stored;
  for (const auto& [name, kept] : data) {
    stored.emplace_back(json::object{
        {"kind", name.kind == DataKind::kSecret ? "Secret" : "ConfigMap"},
        {"name", name.name},
        {"id", kept.object ? id_of(kept.object) : ""},
        {"fate", kFates.at(static_cast<size_t>(kept.fate))},
    });
  }
  return stored;
}

KeptData LoadKeptData(JsonView stored, const DataOfId& data_of) {
  KeptData data;
  for (const JsonView item : stored.Items()) {
    const DataPtr object = data_of(item["id"].String());
    const auto* fate = std::ranges::find(kFates, item["fate"].Text());
    if (fate == kFates.end() || (!object && !item["id"].Text().empty())) continue;
    const DataKind kind = item["kind"].Text() == "Secret" ? DataKind::kSecret : DataKind::kConfigMap;
    data[{kind, item["name"].String()}] = {object, static_cast<KeptObject::Fate>(fate - kFates.begin())};
  }
  return data;
}

}  // namespace

std::string StoreTime(WallTime time) { return time == WallTime() ? "" : FormatTime(time, 3); }

WallTime LoadTime(JsonView stored) { return ParseTime(stored.Text()).value_or(WallTime()); }

json::object StoreLedger(const Ledger& ledger, const IdOfData& id_of) {
  json::array revisions;
  for (const Revision& revision : ledger.revisions) {
    const auto kept = ledger.data.find(revision.number);
    revisions.emplace_back(json::object{
        {"number", revision.number},
        {"hash", revision.hash},
        {"config", revision.config},
        {"changedData", ToJson(revision.changed_data)},
        {"data", kept != ledger.data.end() ? StoreKeptData(kept->second, id_of) : json::array()},
        {"startedAt", StoreTime(revision.started_at)},
        {"readyAt", StoreTime(revision.ready_at)},
        {"imageIds", ToJson(revision.image_ids)},
        {"rejection", revision.rejection},
        {"rejectedAt", StoreTime(revision.rejected_at)},
        {"reverted", revision.reverted},
        {"interruptedServer", revision.interrupted_server},
    });
  }
  json::object stored{
      {"revisions", std::move(revisions)},
      {"generation", ledger.generation},
      {"running", ledger.running},
      {"restored", ledger.restored},
      {"overruled", ledger.overruled.hash},
      {"overruledConfig", ledger.overruled.config},
      {"refusedConfig", ledger.refused_config},
      {"pinnedImages", ToJson(ledger.pinned_images)},
      {"restartOwed", ledger.restart_owed},
      {"removedAt", StoreTime(ledger.removed_at)},
  };
  if (ledger.trial_left) stored["trialLeftNanoseconds"] = ledger.trial_left->count();
  return stored;
}

Ledger LoadLedger(JsonView stored, int format, const DataOfId& data_of) {
  Ledger ledger{
      .generation = StoredGeneration(stored),
      .running = static_cast<int>(stored["running"].Int()),
      .restored = stored["restored"].Bool(),
      .overruled = {stored["overruled"].String(), stored["overruledConfig"].String()},
      .refused_config = stored["refusedConfig"].String(),
      .pinned_images = stored["pinnedImages"].Map(),
      .restart_owed = stored["restartOwed"].Bool(),
      .removed_at = LoadTime(stored["removedAt"]),
  };
  if (const auto left = stored["trialLeftNanoseconds"].OptionalInt()) ledger.trial_left = Duration(*left);
  for (const JsonView revision : stored["revisions"].Items()) {
    ledger.revisions.push_back({
        .number = static_cast<int>(revision["number"].Int()),
        .hash = revision["hash"].String(),
        .config = revision["config"].String(),
        .changed_data = revision["changedData"].Strings(),
        .started_at = LoadTime(revision["startedAt"]),
        .ready_at = LoadTime(revision["readyAt"]),
        .image_ids = revision["imageIds"].Map(),
        .rejection = revision["rejection"].String(),
        .rejected_at = LoadTime(revision["rejectedAt"]),
        .reverted = revision["reverted"].Bool(),
        .interrupted_server = revision["interruptedServer"].Bool(),
    });
    KeptData kept = LoadKeptData(revision["data"], data_of);
    if (!kept.empty()) ledger.data[ledger.revisions.back().number] = std::move(kept);
  }
  if (ledger.Find(ledger.running) == nullptr) ledger.Retire(ledger.removed_at);
  // Format 1 knew only the running revision's config.
  if (format == 1 && ledger.running != 0) ledger.Find(ledger.running)->config = stored["config"].String();
  return ledger;
}

}  // namespace podloop
