#include "base/mount_info.h"

#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kFirstTagColumn = 6;

// The kernel writes a space, a tab, a newline and a backslash as a backslash and three octal digits.
std::string UnescapedMountPath(std::string_view field) {
  std::string path;
  for (size_t at = 0; at < field.size(); ++at) {
    if (field[at] == '\\' && at + 3 < field.size()) {
      path += static_cast<char>((field[at + 1] - '0') * 64 + (field[at + 2] - '0') * 8 + (field[at + 3] - '0'));
      at += 3;
    } else {
      path += field[at];
    }
  }
  return path;
}

}  // namespace

std::vector<MountInfo> ParseMountInfo(std::string_view text) {
  std::vector<MountInfo> mounts;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> columns = Split(line, ' ');
    if (columns.size() <= kFirstTagColumn) continue;
    MountInfo mount{.id = LeadingNumber(columns[0]),
                    .parent = LeadingNumber(columns[1]),
                    .device = std::string(columns[2]),
                    .source = UnescapedMountPath(columns[3]),
                    .point = UnescapedMountPath(columns[4]),
                    .takes_labels = columns.back().find(",seclabel") != std::string_view::npos};
    for (size_t i = kFirstTagColumn; i < columns.size() && columns[i] != "-"; ++i) {
      if (columns[i].starts_with("shared:")) mount.peer_group = LeadingNumber(ValueAfter(columns[i], "shared:"));
      if (columns[i].starts_with("master:")) mount.master_group = LeadingNumber(ValueAfter(columns[i], "master:"));
    }
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

}  // namespace podloop
