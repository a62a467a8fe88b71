#include "agent/apps/folder/rsync_watch.h"

#include <sys/inotify.h>

#include <utility>

#include "agent/apps/folder/file_names.h"

namespace podloop {

void RsyncWatch::Hear(const FileNotice& notice) {
  const auto has = [&](uint32_t events) { return (notice.mask & events) != 0; };
  const AppFileRole role = RoleOfAppFile(notice.name);
  if (role == AppFileRole::kManifest && has(IN_MOVED_TO | IN_CLOSE_WRITE)) Reset();
  if (role != AppFileRole::kTransfer) return;
  if (has(IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE)) receiving_ = notice.name;
  if (has(IN_DELETE) && notice.name == receiving_) discarded_ = true;
}

bool RsyncWatch::HoldsBack(const AppLook& look) {
  stalled_ |= look.has_rsync;
  if (look.kind != AppLook::Kind::kFiles && look.kind != AppLook::Kind::kGone) return false;
  const bool is_new = look.reading || look.kind == AppLook::Kind::kGone;
  // One that merely ends slowly looks like one whose link is lost, so it is doubted only for what it has deleted.
  const bool broken_off = (discarded_ && is_new) || (stalled_ && look.lacks_manifest);
  const bool holds = look.exists && (broken_off || incomplete_ == look.digest);
  Reset();
  if (holds) incomplete_ = look.digest;
  return holds;
}

}  // namespace podloop
