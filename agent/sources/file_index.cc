#include "agent/sources/file_index.h"

#include <filesystem>

#include "agent/sources/mentions.h"

namespace podloop {

void FileIndex::Set(const std::string& path, std::vector<uint64_t> marks) {
  if (const auto old = marks_.extract(path)) {
    for (const uint64_t mark : old.mapped()) files_.erase({mark, path});
  }
  for (const uint64_t mark : marks) files_.emplace(mark, path);
  if (!marks.empty()) marks_.emplace(path, std::move(marks));
}

const std::string* FileIndex::Find(std::span<const uint64_t> marks) const {
  for (const uint64_t mark : marks) {
    const auto found = files_.lower_bound({mark, ""});
    if (found != files_.end() && found->first == mark) return &found->second;
  }
  return nullptr;
}

std::vector<uint64_t> RenameMarks(const std::string& path, uint64_t identity) {
  std::vector<uint64_t> marks;
  if (identity != 0) marks.push_back(identity);
  const std::filesystem::path file(path);
  // The whole name is the stem of web.yaml.new.
  for (const auto& name : {file.stem(), file.filename()}) marks.push_back(NameMark("file", name.native()));
  return marks;
}

}  // namespace podloop
