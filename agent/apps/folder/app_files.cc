#include "agent/apps/folder/app_files.h"

#include "agent/apps/folder/app_tree.h"

namespace podloop {

Result<std::vector<AppFile>> ReadAppFiles(const std::string& folder) {
  const auto tree = WalkApp(folder);
  if (!tree) return tree.error();
  return ReadAppTree(*tree);
}

}  // namespace podloop
