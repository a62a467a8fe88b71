#pragma once

#include <termios.h>

#include <optional>

namespace podloop::ctl {

// While it lives, the terminal passes each key on as it is, Ctrl-C included. It leaves anything else alone.
class RawTerminal {
 public:
  explicit RawTerminal(int fd) : fd_(fd) {
    termios modes{};
    if (tcgetattr(fd_, &modes) != 0) return;
    before_ = modes;
    cfmakeraw(&modes);
    tcsetattr(fd_, TCSANOW, &modes);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (before_) tcsetattr(fd_, TCSANOW, &*before_);
  }

 private:
  int fd_;
  std::optional<termios> before_;
};

}  // namespace podloop::ctl
