#include "base/process/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/text.h"

namespace podloop {
namespace {

uv_handle_t* AsHandle(void* handle) { return static_cast<uv_handle_t*>(handle); }
uv_stream_t* AsStream(uv_pipe_t& pipe) { return reinterpret_cast<uv_stream_t*>(&pipe); }

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> WithInherited(std::vector<std::string> environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    const auto same_name = [&](const std::string& own) { return own.starts_with(name); };
    if (std::ranges::none_of(environment, same_name)) environment.emplace_back(inherited);
  }
  return environment;
}

// libuv would search the PATH that the child is given.
std::string FindProgram(const std::string& name) {
  const char* const folders = std::getenv("PATH");
  if (folders == nullptr || name.find('/') != std::string::npos) return name;
  for (const std::string_view folder : Split(folders, ':')) {
    std::string path = std::string(folder) + "/" + name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return name;
}

void Reap(pid_t pid) {
  while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

Child::Child(UvLoop& loop, const Command& command)
    : loop_(loop),
      input_(command.input),
      max_output_bytes_(command.max_output_bytes),
      outlives_owner_(command.outlives_owner),
      changed_(loop) {
  for (uv_pipe_t& pipe : pipes_) {
    uv_pipe_init(loop.raw(), &pipe, /*ipc=*/0);
    pipe.data = this;
    ++open_handles_;
  }
}

void Child::Abandon::operator()(Child* child) const {
  if (child->running_) {
    const pid_t pid = child->process_.pid;
    if (!child->outlives_owner_) kill(-pid, SIGKILL);
    // libuv reaps only while the handle is open, and the loop may end before the child does.
    std::thread(Reap, pid).detach();
  }
  if (child->process_.data != nullptr) Close(AsHandle(&child->process_));
  for (uv_pipe_t& pipe : child->pipes_) Close(AsHandle(&pipe));
}

Result<Child::Owner> Child::Start(UvLoop& loop, const Command& command) {
  if (command.arguments.empty()) return Error{"no program is named", Code::kInvalid};
  Owner child(new Child(loop, command));
  std::array<UniqueFd, 3> ends;
  const int last = command.capture_errors ? STDERR_FILENO : STDOUT_FILENO;
  for (int descriptor = STDIN_FILENO; descriptor <= last; ++descriptor) {
    Result<UniqueFd> end = command.outlives_owner ? child->OpenMemoryFile(descriptor) : child->OpenPipe(descriptor);
    if (!end) return end.error();
    ends[descriptor] = std::move(*end);
  }
  if (const Status spawned = child->Spawn(command, ends); !spawned) return spawned.error();
  if (command.outlives_owner) {
    child->files_ = std::move(ends);
    return child;
  }
  child->WriteInput();
  for (int descriptor = STDOUT_FILENO; descriptor <= last; ++descriptor) child->ReadOutput(descriptor);
  return child;
}

// UV_CREATE_PIPE makes a socket, which a program cannot open as /dev/stdin or /dev/stdout.
Result<UniqueFd> Child::OpenPipe(int descriptor) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("pipe", errno);
  UniqueFd ours(ends[0]);
  UniqueFd theirs(ends[1]);
  if (descriptor == STDIN_FILENO) std::swap(ours, theirs);
  if (const int error = uv_pipe_open(&pipes_[descriptor], ours.get()); error != 0) return SystemError("pipe", -error);
  ours.Release();
  return theirs;
}

Result<UniqueFd> Child::OpenMemoryFile(int descriptor) {
  UniqueFd file(memfd_create("stream", MFD_CLOEXEC));
  if (!file) return SystemError("memfd_create", errno);
  if (descriptor != STDIN_FILENO) return file;
  if (const Status written = WriteAll(file.get(), input_, "its input"); !written) return written.error();
  if (lseek(file.get(), 0, SEEK_SET) != 0) return SystemError("its input", errno);
  return file;
}

Status Child::Spawn(const Command& command, const std::array<UniqueFd, 3>& ends) {
  std::array<uv_stdio_container_t, 3> stdio{};
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    stdio[descriptor] = {UV_INHERIT_FD, {.fd = ends[descriptor] ? ends[descriptor].get() : descriptor}};
  }
  const std::string program = FindProgram(command.arguments.front());
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = WithInherited(command.environment);
  std::vector<char*> argv = NullTerminated(arguments);
  std::vector<char*> envp = NullTerminated(environment);
  const auto on_exit = [](uv_process_t* process, int64_t status, int signal) {
    static_cast<Child*>(process->data)->OnExit(static_cast<int>(status), signal);
  };
  const uv_process_options_t options{.exit_cb = on_exit,
                                     .file = program.c_str(),
                                     .args = argv.data(),
                                     .env = envp.data(),
                                     .flags = UV_PROCESS_DETACHED,  // setsid()
                                     .stdio_count = static_cast<int>(stdio.size()),
                                     .stdio = stdio.data()};
  const int error = uv_spawn(loop_.raw(), &process_, &options);
  // The handle must be closed even if nothing started.
  process_.data = this;
  ++open_handles_;
  running_ = error == 0;
  return running_ ? Status() : SystemError("cannot run it", -error);
}

void Child::OnExit(int status, int signal) {
  running_ = false;
  exit_.status = status;
  exit_.signal = signal;
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    for (off_t offset = 0; files_[descriptor] && !overflowed_;) {
      const ssize_t count = pread(files_[descriptor].get(), buffer_.data(), buffer_.size(), offset);
      if (count <= 0) break;
      Collect(descriptor, count);
      offset += count;
    }
  }
  changed_.Notify();
}

// A child need not read its input, so a failed write is no error.
void Child::WriteInput() {
  const auto on_written = [](uv_write_t* write, int) { Close(AsHandle(write->handle)); };
  uv_pipe_t& pipe = pipes_[STDIN_FILENO];
  const uv_buf_t bytes{input_.data(), input_.size()};
  if (input_.empty() || uv_write(&write_, AsStream(pipe), &bytes, 1, on_written) != 0) Close(AsHandle(&pipe));
}

void Child::ReadOutput(int descriptor) {
  const auto lend_buffer = [](uv_handle_t* handle, size_t, uv_buf_t* buffer) {
    auto& space = static_cast<Child*>(handle->data)->buffer_;
    *buffer = {space.data(), space.size()};
  };
  const auto on_read = [](uv_stream_t* stream, ssize_t count, const uv_buf_t*) {
    static_cast<Child*>(stream->data)->OnOutput(stream, count);
  };
  if (uv_read_start(AsStream(pipes_[descriptor]), lend_buffer, on_read) == 0) ++open_outputs_;
}

void Child::OnOutput(uv_stream_t* stream, ssize_t count) {
  if (count > 0) Collect(stream == AsStream(pipes_[STDOUT_FILENO]) ? STDOUT_FILENO : STDERR_FILENO, count);
  if (count >= 0 && !overflowed_) return;
  uv_read_stop(stream);
  --open_outputs_;
  changed_.Notify();
}

void Child::Collect(int descriptor, size_t count) {
  std::string& text = descriptor == STDOUT_FILENO ? exit_.output : exit_.errors;
  text.append(buffer_.data(), count);
  if (text.size() > max_output_bytes_) overflowed_ = true;
}

void Child::Close(uv_handle_t* handle) {
  if (uv_is_closing(handle) != 0) return;
  uv_close(handle, [](uv_handle_t* closed) {
    auto* const child = static_cast<Child*>(closed->data);
    if (--child->open_handles_ == 0) delete child;
  });
}

}  // namespace podloop
