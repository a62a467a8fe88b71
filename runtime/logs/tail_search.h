#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace podloop {

// Finds where a log's last lines begin. A line may be several records, in several files, and the last may lack its
// end. Give it the files, newest first, until found(). It blocks.
class TailSearch {
 public:
  explicit TailSearch(int64_t lines) : lines_(lines) {}

  // Where to start in a plain file of that size.
  off_t OffsetIn(int fd, off_t size);
  // How many lines to skip in a file that can only be read forwards.
  int64_t LinesToSkip(const std::function<ssize_t(std::string&)>& read);
  bool found() const { return found_; }

 private:
  // Takes the start of the record before the last one that it was given.
  void StepBack(std::string_view record);

  int64_t lines_;  // Those that have yet to be passed.
  bool at_end_ = true;
  bool found_ = false;
};

}  // namespace podloop
