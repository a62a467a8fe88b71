#include "agent/releases/data_copies.h"

#include <fmt/format.h>

#include "api/schema/pod_codec.h"

namespace podloop {
namespace {

constexpr CheckpointKind kKeptData{"kept-data", 1};

}  // namespace

DataCopies::DataCopies(Loop& loop, Checkpoints& checkpoints)
    : loop_(loop), records_(checkpoints, kKeptData, "kept-data-mirror") {
  records_.Load([this](const Checkpoints::Record& record) {
    if (const auto known = copies_.find(record.name); known != copies_.end()) {
      known->second.mirrored = true;
      return;
    }
    const JsonView stored(record.data);
    const auto object =
        DecodeDataObject(stored, stored["kind"].Text() == "Secret" ? DataKind::kSecret : DataKind::kConfigMap);
    if (!object) return records_.Erase(record.name);
    copies_[record.name] = {*object};
    forms_.emplace(IdentityOf(**object), record.name);
  });
  records_.EraseDamaged();
}

DataPtr DataCopies::Find(const std::string& id) const {
  const auto found = copies_.find(id);
  return found == copies_.end() ? nullptr : found->second.object;
}

std::string DataCopies::IdOf(const DataPtr& object) {
  const Identity identity = IdentityOf(*object);
  for (auto form = forms_.lower_bound({identity, ""}); form != forms_.end() && form->first == identity; ++form) {
    if (SameData(copies_.at(form->second).object, object)) return form->second;
  }
  std::string id = fmt::format("{:016x}", loop_.Random());
  copies_[id] = {.object = object, .mirrored = true};
  forms_.emplace(identity, id);
  records_.Save(id, EncodeDataObject(*object));
  return id;
}

void DataCopies::Hold(const std::string& name, std::set<std::string> ids) {
  for (const std::string& id : ids) ++copies_.at(id).holders;
  if (const auto before = held_.extract(name)) {
    for (const std::string& id : before.mapped()) {
      if (--copies_.at(id).holders == 0) Erase(id);
    }
  }
  if (!ids.empty()) held_[name] = std::move(ids);
}

void DataCopies::Sweep() {
  std::vector<std::string> unheld;
  for (const auto& [id, copy] : copies_) {
    if (copy.holders == 0) {
      unheld.push_back(id);
    } else if (!copy.mirrored) {
      records_.Save(id, EncodeDataObject(*copy.object));
    }
  }
  for (const std::string& id : unheld) Erase(id);
}

Task<Status> DataCopies::Flush(std::string name) {
  const std::set<std::string> ids = held_.contains(name) ? held_.at(name) : std::set<std::string>();
  for (const std::string& id : ids) {
    if (Status stored = co_await records_.Flush(id); !stored) co_return stored;
  }
  co_return {};
}

void DataCopies::Erase(const std::string& id) {
  forms_.erase({IdentityOf(*copies_.at(id).object), id});
  copies_.erase(id);
  records_.Erase(id);
}

}  // namespace podloop
