#include "agent/apps/folder/rsync_watch.h"

#include <sys/inotify.h>

#include <utility>

#include "agent/apps/folder/file_names.h"

namespace podloop {

void RsyncWatch::Hear(const FileNotice& notice) {
  const auto has = [&](uint32_t events) { return (notice.mask & events) != 0; };
  if (notice.name.empty()) {
    // rsync --times dates a folder when it is done with it. Of a rerun with nothing to send, that is the only sign.
    if (has(IN_ATTRIB) && (incomplete_ || deleted_in_ == notice.watch)) Reset();
  } else if (IsRsyncTemporary(notice.name)) {
    if (has(IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE)) receiving_ = notice.name;
    if (has(IN_DELETE) && notice.name == receiving_) discarded_ = true;
    // A rerun may have only a file left to send that is no manifest.
    if (has(IN_MOVED_FROM)) incomplete_.reset();
  } else if (has(IN_DELETE)) {
    deleted_in_ = notice.watch;
  } else if (has(IN_MOVED_TO | IN_CLOSE_WRITE) && RoleOfAppFile(notice.name) == AppFileRole::kManifest) {
    Reset();
  }
}

bool RsyncWatch::HoldsBack(const AppLook& look) {
  stalled_ |= look.has_rsync;
  if (look.kind != AppLook::Kind::kFiles && look.kind != AppLook::Kind::kGone) return false;
  const bool is_new = look.reading || look.kind == AppLook::Kind::kGone;
  // One that merely ends slowly looks like one whose link is lost, so it is doubted only for what it has deleted.
  const bool broken_off = (discarded_ && is_new) || (stalled_ && deleted_in_ && look.lacks_manifest);
  const bool holds = look.exists && (broken_off || incomplete_ == look.digest);
  Reset();
  if (holds) incomplete_ = look.digest;
  return holds;
}

}  // namespace podloop
