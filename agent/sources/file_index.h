#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace podloop {

// Finds files by marks: hashes of what they mention, or of what they are.
class FileIndex {
 public:
  // With no marks the file is taken out.
  void Set(const std::string& path, std::vector<uint64_t> marks);
  // A file that has the first mark that any has; null if there is none.
  const std::string* Find(std::span<const uint64_t> marks) const;
  const std::string* Find(uint64_t mark) const { return Find({&mark, 1}); }

 private:
  std::map<std::string, std::vector<uint64_t>> marks_;
  std::set<std::pair<uint64_t, std::string>> files_;
};

// What a file keeps when it is renamed: its identity, if that is not 0, or else its name but for the extension.
std::vector<uint64_t> RenameMarks(const std::string& path, uint64_t identity);

}  // namespace podloop
