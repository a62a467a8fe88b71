#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace podloop::ctl {

// This machine's tar, at the other end of a pipe. Destroying it kills it.
class HostTar {
 public:
  enum class Job { kPack, kUnpack };
  // To unpack, `folder` must be new and private. GNU tar then writes nothing outside it: it refuses `..`, strips a
  // leading slash, and makes the links that lead out only at the end.
  static Result<std::unique_ptr<HostTar>> Start(Job job, const std::string& folder);
  HostTar(pid_t pid, UniqueFd pipe) : pid_(pid), pipe_(std::move(pipe)) {}
  HostTar(const HostTar&) = delete;
  HostTar& operator=(const HostTar&) = delete;
  ~HostTar();

  int archive() const { return pipe_.get(); }
  // Closes the pipe and waits. tar itself says what went wrong, on standard error.
  Status Finish();

 private:
  pid_t pid_;
  UniqueFd pipe_;
};

}  // namespace podloop::ctl
