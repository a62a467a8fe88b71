#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"

namespace podloop::ctl {

// A private folder beside the target, in which a copy from a container arrives. Nothing at the target changes until
// the copy is whole. Destroying it removes what is left in it.
class Landing {
 public:
  // By cp's rules, the copy becomes `target`, or `target`/`name` if that is a folder.
  static Result<std::unique_ptr<Landing>> Prepare(const std::string& target, const std::string& name, bool is_folder);
  Landing(std::filesystem::path folder, std::filesystem::path final)
      : folder_(std::move(folder)), final_(std::move(final)) {}
  Landing(const Landing&) = delete;
  Landing& operator=(const Landing&) = delete;
  ~Landing();

  // Where to put the file. For a folder it exists and is empty.
  std::string path() const { return folder_ / "copy"; }
  // Moves the copy into place, without setuid and setgid bits and through no link. Gives the devices and pipes, which
  // it leaves out.
  Result<std::vector<std::string>> Commit() const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path final_;
};

}  // namespace podloop::ctl
