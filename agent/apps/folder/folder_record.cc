#include "agent/apps/folder/folder_record.h"

#include "base/text.h"

namespace podloop {

json::value StoreAppFolder(const AppFolderRecord& record) {
  json::object apps;
  for (const auto& [name, mounts] : record.apps) apps[name] = StoreMounts(mounts);
  json::object filled;
  for (const auto& [name, paths] : record.filled) filled[name] = json::array(paths->begin(), paths->end());
  json::object incomplete;
  for (const auto& [name, digest] : record.incomplete) incomplete[name] = std::to_string(digest);
  return json::object{{"root", record.root},
                      {"mounts", StoreMounts(record.mounts)},
                      {"apps", std::move(apps)},
                      {"filled", std::move(filled)},
                      {"incomplete", std::move(incomplete)}};
}

AppFolderRecord LoadAppFolder(JsonView stored) {
  AppFolderRecord record{.root = stored["root"].String(), .mounts = LoadMounts(stored["mounts"])};
  for (const auto& [name, mounts] : stored["apps"].Members()) record.apps[std::string(name)] = LoadMounts(mounts);
  for (const auto& [name, list] : stored["filled"].Members()) {
    const std::vector<std::string> paths = JsonView(list).Strings();
    record.filled[std::string(name)] = std::make_shared<const std::set<std::string>>(paths.begin(), paths.end());
  }
  for (const auto& [name, digest] : stored["incomplete"].Map()) {
    record.incomplete[name] = ParseNumber<uint64_t>(digest).value_or(0);
  }
  return record;
}

}  // namespace podloop
