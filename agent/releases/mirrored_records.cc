#include "agent/releases/mirrored_records.h"

namespace podloop {

MirroredRecords::MirroredRecords(Checkpoints& checkpoints, CheckpointKind kind, std::string_view mirror_folder)
    : checkpoints_(checkpoints), first_(kind), second_(kind) {
  second_.folder = mirror_folder;
}

void MirroredRecords::Load(const std::function<void(Checkpoints::Record)>& take) {
  checkpoints_.Load(first_, take);
  checkpoints_.Load(second_, take);
}

void MirroredRecords::EraseDamaged() {
  checkpoints_.KeepSetAsideOnly(first_, {});
  checkpoints_.KeepSetAsideOnly(second_, {});
}

Task<Result<Checkpoints::Record>> MirroredRecords::Read(std::string name) {
  auto first = co_await checkpoints_.Read(first_, name);
  if (first) co_return first;
  auto second = co_await checkpoints_.Read(second_, name);
  if (!second) co_return first;
  checkpoints_.Save(first_, name, second->data);
  co_return second;
}

void MirroredRecords::Save(std::string_view name, const json::value& data) {
  checkpoints_.Save(first_, name, data);
  checkpoints_.Save(second_, name, data);
}

void MirroredRecords::SaveSingle(std::string_view name, const json::value& data) {
  checkpoints_.Save(first_, name, data);
}

void MirroredRecords::Erase(std::string_view name) {
  checkpoints_.Erase(first_, name);
  checkpoints_.Erase(second_, name);
}

Task<Status> MirroredRecords::Flush(std::string name) {
  if (Status first = co_await checkpoints_.Flush(first_, name); !first) co_return first;
  co_return co_await checkpoints_.Flush(second_, name);
}

}  // namespace podloop
