#include "agent/apps/folder/folder_record.h"

namespace podloop {

json::value StoreAppFolder(const AppFolderRecord& record) {
  json::object apps;
  for (const auto& [name, mounts] : record.apps) apps[name] = StoreMounts(mounts);
  json::object filled;
  for (const auto& [name, paths] : record.filled) filled[name] = json::array(paths->begin(), paths->end());
  return json::object{{"root", record.root},
                      {"mounts", StoreMounts(record.mounts)},
                      {"apps", std::move(apps)},
                      {"filled", std::move(filled)}};
}

AppFolderRecord LoadAppFolder(JsonView stored) {
  AppFolderRecord record{.root = stored["root"].String(), .mounts = LoadMounts(stored["mounts"])};
  for (const auto& [name, mounts] : stored["apps"].Members()) record.apps[std::string(name)] = LoadMounts(mounts);
  for (const auto& [name, list] : stored["filled"].Members()) {
    const std::vector<std::string> paths = JsonView(list).Strings();
    record.filled[std::string(name)] = std::make_shared<const std::set<std::string>>(paths.begin(), paths.end());
  }
  return record;
}

}  // namespace podloop
