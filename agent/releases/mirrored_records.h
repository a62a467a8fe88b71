#pragma once

#include "base/loop/checkpoints.h"

namespace podloop {

// Records that are stored in two folders, so that the loss of any one file loses nothing.
class MirroredRecords {
 public:
  MirroredRecords(Checkpoints& checkpoints, CheckpointKind kind, std::string_view mirror_folder);

  // For start-up. `take` gets each sound copy, so most names come twice.
  void Load(const std::function<void(Checkpoints::Record)>& take);
  // For records whose damaged copies must not be left lying, since nobody can tell what they hold.
  void EraseDamaged();
  // Writes a lost copy again. The error is that of the first copy.
  Task<Result<Checkpoints::Record>> Read(std::string name);
  void Save(std::string_view name, const json::value& data);
  // For a record that has never been mirrored, and whose loss would do no harm.
  void SaveSingle(std::string_view name, const json::value& data);
  void Erase(std::string_view name);
  Task<Status> Flush(std::string name);

 private:
  Checkpoints& checkpoints_;
  CheckpointKind first_;
  CheckpointKind second_;
};

}  // namespace podloop
