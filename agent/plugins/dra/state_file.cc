#include "agent/plugins/dra/state_file.h"

#include "agent/plugins/dra/state_codec.h"
#include "base/log.h"

namespace podloop::dra {

StateFile::StateFile(Loop& loop, std::shared_ptr<CheckpointDisk> root)
    : root_(std::move(root)), writer_(loop, kName, [this] {
        return [disk = root_, bytes = newest_] {
          const Status written = disk->Write(kName, bytes);
          return written ? disk->Sync("") : written;
        };
      }) {}

Result<Claims> StateFile::Load() {
  const Result<std::string> bytes = root_->Read(kName);
  if (bytes.Is(Code::kNotFound)) return Claims();
  if (!bytes) return bytes.error();
  Result<Claims> claims = DecodeState(*bytes);
  if (claims) {
    newest_ = *bytes;
    return claims;
  }
  const std::string aside = std::string(kName) + ".damaged";
  const bool moved = root_->Write(aside, *bytes) && root_->Sync("") && root_->Remove(kName);
  log::Error("{} is not used because {}{}; the claims of running pods are prepared and recorded again", kName,
             claims.error().message, moved ? "; it is kept as " + aside : "");
  return Claims();
}

void StateFile::Save(const Claims& claims) {
  std::string bytes = EncodeState(claims);
  if (bytes == newest_) return;
  newest_ = std::move(bytes);
  writer_.NoteChange();
}

}  // namespace podloop::dra
