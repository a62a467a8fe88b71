#include "agent/server/log_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace podloop {
namespace {

bool IsPlainName(const std::string& name) {
  return name != ".." && name.find('/') == std::string::npos && name.find('\0') == std::string::npos;
}

// Asks the kernel where the descriptor has ended up, so that no link can be swapped between the check and the read.
bool LiesWithin(const std::string& descriptor_path, const std::vector<std::string>& roots) {
  std::error_code error;
  const std::string place = std::filesystem::read_symlink(descriptor_path, error).string() + "/";
  return !error && std::ranges::any_of(roots, [&](const std::string& root) {
    const std::string real = std::filesystem::canonical(root, error).string();
    return !error && place.starts_with(real + "/");
  });
}

Result<LogEntry> ListLogFolder(const std::string& path) {
  LogEntry entry;
  std::error_code error;
  for (std::filesystem::directory_iterator child(path, error), end; !error && child != end; child.increment(error)) {
    entry.has_more_names = entry.names.size() == kMostListedNames;
    if (entry.has_more_names) break;
    std::error_code ignored;
    const bool is_folder = !child->is_symlink(ignored) && child->is_directory(ignored);
    entry.names.push_back(child->path().filename().string() + (is_folder ? "/" : ""));
  }
  if (error) return SystemError("list the folder", error.value());
  std::ranges::sort(entry.names);
  return entry;
}

}  // namespace

Result<LogEntry> OpenLogEntry(const std::vector<std::string>& roots, const std::vector<std::string>& segments) {
  const Error absent{"no such log", Code::kNotFound};
  if (!std::ranges::all_of(segments, IsPlainName)) return absent;
  std::string path = roots.front();
  for (const std::string& segment : segments) path += "/" + segment;
  // O_PATH opens nothing yet, so a device is not disturbed and a pipe does not wait.
  const Result<UniqueFd> place = OpenFile(path, O_PATH);
  if (!place) return place.Is(Code::kExhausted) ? place.error() : absent;
  const std::string held = fmt::format("/proc/self/fd/{}", place->get());
  struct stat about{};
  if (!LiesWithin(held, roots) || fstat(place->get(), &about) != 0) return absent;
  if (S_ISDIR(about.st_mode)) return ListLogFolder(held);
  if (!S_ISREG(about.st_mode)) return absent;
  Result<UniqueFd> file = OpenFile(held, O_RDONLY);
  if (!file) return file.error();
  return LogEntry{std::move(*file), static_cast<uint64_t>(about.st_size)};
}

Result<std::string> ReadLogPiece(const LogEntry& entry, uint64_t offset, size_t bytes) {
  std::string piece(bytes, '\0');
  const ssize_t count = pread(entry.file.get(), piece.data(), bytes, static_cast<off_t>(offset));
  if (count < 0) return SystemError("read the log", errno);
  piece.resize(count);
  return piece;
}

}  // namespace podloop
