#include "agent/apps/folder/folder_record.h"

namespace podloop {

json::value StoreAppFolder(const AppFolderRecord& record) {
  json::object apps;
  for (const auto& [name, mounts] : record.apps) apps[name] = StoreMounts(mounts);
  return json::object{{"root", record.root}, {"mounts", StoreMounts(record.mounts)}, {"apps", std::move(apps)}};
}

AppFolderRecord LoadAppFolder(JsonView stored) {
  AppFolderRecord record{.root = stored["root"].String(), .mounts = LoadMounts(stored["mounts"])};
  for (const auto& [name, mounts] : stored["apps"].Members()) record.apps[std::string(name)] = LoadMounts(mounts);
  return record;
}

}  // namespace podloop
