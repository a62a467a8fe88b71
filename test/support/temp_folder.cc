#include "test/support/temp_folder.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/files.h"

namespace podloop {

TempFolder::TempFolder() : path_(std::filesystem::temp_directory_path() / "podloop-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(std::string_view name, std::string_view bytes) const {
  std::string file = *this / name;
  if (!MakeFolders(ParentOf(file), 0755) || !WriteFile(file, bytes, 0644)) {
    throw std::runtime_error("cannot write " + file);
  }
  return file;
}

}  // namespace podloop
