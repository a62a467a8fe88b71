#pragma once

namespace podloop::ctl {

// Tells whether input is meant for a command that was not asked to take any. It reads none of it.
class UnaskedInput {
 public:
  explicit UnaskedInput(int fd);

  // Before the command: waits briefly, and only for a program that is piped into this one.
  bool IsThere() const;
  // After it: waits for as long as the shell would wait anyway.
  bool HasCome() const;

 private:
  bool Holds(int wait_milliseconds) const;

  int fd_;
  bool is_unread_file_ = false;
  bool is_pipe_ = false;
  bool in_pipeline_ = false;
};

}  // namespace podloop::ctl
