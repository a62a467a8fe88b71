#include "agent/plugins/dra/state_file.h"

#include "agent/plugins/dra/state_codec.h"
#include "base/log.h"

namespace podloop::dra {
namespace {

constexpr Duration kLongestStateFlush = 5s;
constexpr Duration kStateWriteRetry = 10s;

}  // namespace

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
  ++saved_;
  changed_.Notify();
  if (writer_.empty()) writer_.Spawn(WriteUntilStored());
}

Task<Status> StateFile::Flush() {
  const uint64_t wanted = saved_;
  const TimePoint deadline = loop_.Now() + kLongestStateFlush;
  const uint64_t earlier_tries = tries_;
  changed_.Notify();
  while (stored_ < wanted) {
    if (tries_ > earlier_tries && tried_ >= wanted) co_return last_write_;
    if (!co_await changed_.WaitUntil(deadline)) co_return Error{"the state disk does not answer", Code::kTimeout};
  }
  co_return {};
}

Task<> StateFile::WriteUntilStored() {
  while (stored_ < saved_) {
    const uint64_t number = saved_;
    auto write = [root = root_, bytes = newest_] {
      const Status written = root->Write(kName, bytes);
      return written ? root->Sync("") : written;
    };
    const Status written = co_await Offload(loop_, std::move(write), Lane::kCheckpoint);
    if (!written && last_write_) log::Error("cannot store {}: {}; it is tried again", kName, written.error().message);
    last_write_ = written;
    ++tries_;
    tried_ = number;
    if (written) stored_ = number;
    changed_.Notify();
    if (!written && number == saved_) co_await changed_.WaitFor(kStateWriteRetry);
  }
}

}  // namespace podloop::dra
