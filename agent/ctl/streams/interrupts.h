#pragma once

#include <csignal>
#include <map>

#include "base/files.h"

namespace podloop::ctl {

// Puts off the signals that end a program until it is destroyed, so that a terminal can be restored and half a copy
// removed first. One at a time.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  struct News {
    bool interrupted = false;
    bool resized = false;
  };
  // Readable when there is news.
  int fd() const { return heard_.get(); }
  News Take();

 private:
  UniqueFd heard_;
  UniqueFd told_;
  std::map<int, struct sigaction> before_;
  int put_off_ = 0;
};

}  // namespace podloop::ctl
