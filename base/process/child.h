#pragma once

// One child process and its pipes, as libuv's handles. For RunCommand alone.

#include <uv.h>

#include <array>
#include <memory>

#include "base/files.h"
#include "base/loop/async.h"
#include "base/process/command.h"

namespace podloop {

class Child {
 public:
  // libuv uses the memory until each handle's close callback, so the last one frees it.
  struct Abandon {
    void operator()(Child* child) const;
  };
  using Owner = std::unique_ptr<Child, Abandon>;

  static Result<Owner> Start(UvLoop& loop, const Command& command);

  bool running() const { return running_; }
  bool printing() const { return open_outputs_ > 0; }
  bool overflowed() const { return overflowed_; }
  Condition& changed() { return changed_; }
  CommandExit TakeExit() { return std::move(exit_); }

 private:
  Child(UvLoop& loop, const Command& command);
  // These two return what the child gets as that standard descriptor.
  Result<UniqueFd> OpenPipe(int descriptor);
  Result<UniqueFd> OpenMemoryFile(int descriptor);
  Status Spawn(const Command& command, const std::array<UniqueFd, 3>& ends);
  void OnExit(int status, int signal);
  void WriteInput();
  void ReadOutput(int descriptor);
  void OnOutput(uv_stream_t* stream, ssize_t count);
  void Collect(int descriptor, size_t count);
  static void Close(uv_handle_t* handle);

  UvLoop& loop_;
  std::string input_;
  size_t max_output_bytes_;
  bool outlives_owner_;
  Condition changed_;

  uv_process_t process_{};
  std::array<uv_pipe_t, 3> pipes_{};  // By standard descriptor.
  std::array<UniqueFd, 3> files_;     // In their place, for a child that outlives its owner.
  uv_write_t write_{};
  std::array<char, 4096> buffer_{};
  int open_handles_ = 0;

  bool running_ = false;
  int open_outputs_ = 0;
  bool overflowed_ = false;
  CommandExit exit_;
};

}  // namespace podloop
