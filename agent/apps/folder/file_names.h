#pragma once

// What a name in an app's folder says of its file.

#include <string_view>

namespace podloop {

enum class AppFileRole {
  kManifest,
  kMisspelt,  // Its extension is a slip for a manifest's.
  kUnknown,   // Only its contents can tell whether it was meant as a manifest.
  kOther,     // A document, a template or an example.
  kTransfer,  // It has the shape of rsync's temporary files, as .env.sample has too.
  kSkipped,   // Hidden, an editor's or a backup. So is a folder of this name.
};
AppFileRole RoleOfAppFile(std::string_view name);
inline bool IsPassedOver(AppFileRole role) { return role == AppFileRole::kTransfer || role == AppFileRole::kSkipped; }

// Whether only an rsync that has not finished leaves this name.
bool IsRsyncLeftover(std::string_view name);
// What rsync calls a file of any kind while it receives it.
bool IsRsyncTemporary(std::string_view name);

}  // namespace podloop
