#include "runtime/logs/log_files.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <ctime>

#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr const char* kStampFormat = "%Y%m%d-%H%M%S";

// Sorted.
std::vector<std::string> FilesBeside(const std::string& live) {
  const std::string folder = ParentOf(live) + "/";
  std::vector<std::string> paths;
  if (const auto names = ListFolder(folder)) {
    for (const std::string& name : *names) {
      if (std::string path = folder + name; path.starts_with(live + ".")) paths.push_back(std::move(path));
    }
  }
  return paths;
}

// Names give the order, so each is later than the last: also within one second, and after the clock has stepped back.
std::string NextRotatedName(const std::string& live, const std::vector<std::string>& rotated, WallTime now) {
  std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm parts{};
  if (!rotated.empty() && strptime(rotated.back().c_str() + live.size() + 1, kStampFormat, &parts) != nullptr) {
    seconds = std::max(seconds, timegm(&parts) + 1);
  }
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), kStampFormat, gmtime_r(&seconds, &parts));
  return live + "." + stamp.data();
}

Status Gzip(const std::string& from, const std::string& to) {
  const auto input = OpenFile(from, O_RDONLY | O_NOFOLLOW);
  if (!input) return input.error();
  auto output = OpenFile(to, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0640);
  if (!output) return output.error();
  // The fastest level takes a third of the default's time on logs, for a slightly larger file.
  gzFile packed = gzdopen(output->get(), "wb1");
  if (packed == nullptr) return SystemError("compress " + from, ENOMEM);
  output->Release();
  std::vector<char> buffer(64 << 10);
  ssize_t count = 0;
  do {
    count = read(input->get(), buffer.data(), buffer.size());
  } while (count > 0 && gzwrite(packed, buffer.data(), count) == count);
  const bool closed = gzclose(packed) == Z_OK;
  return count == 0 && closed ? Status() : SystemError("compress " + from, errno);
}

}  // namespace

std::vector<std::string> RotatedLogs(const std::string& live) {
  std::vector<std::string> rotated;
  for (std::string& path : FilesBeside(live)) {
    const bool twin = !rotated.empty() && path == rotated.back() + ".gz";
    if (!twin && !path.ends_with(".tmp")) rotated.push_back(std::move(path));
  }
  return rotated;
}

Result<std::string> RotateLog(const std::string& live, int max_files, WallTime now) {
  std::vector<std::string> kept = RotatedLogs(live);
  std::string name = NextRotatedName(live, kept, now);
  const ptrdiff_t room = std::max(max_files - 2, 0);
  if (std::ssize(kept) > room) kept.erase(kept.begin(), kept.end() - room);
  for (const std::string& path : FilesBeside(live)) {
    if (!std::ranges::binary_search(kept, path)) unlink(path.c_str());
  }
  if (rename(live.c_str(), name.c_str()) != 0) return SystemError("rename " + live, errno);
  return name;
}

void UndoRotation(const std::string& rotated, const std::string& live) {
  renameat2(AT_FDCWD, rotated.c_str(), AT_FDCWD, live.c_str(), RENAME_NOREPLACE);
}

Status CompressRotatedLogs(const std::string& live) {
  std::vector<std::string> rotated = RotatedLogs(live);
  if (!rotated.empty()) rotated.pop_back();
  for (const std::string& plain : rotated) {
    if (plain.ends_with(".gz")) continue;
    const std::string draft = plain + ".tmp";
    const std::string packed = plain + ".gz";
    Status status = Gzip(plain, draft);
    if (status && rename(draft.c_str(), packed.c_str()) != 0) status = SystemError("rename " + draft, errno);
    if (!status) {
      unlink(draft.c_str());
      return status;
    }
    // If the plain file has gone, its container was removed meanwhile, and nobody else would remove this one.
    if (unlink(plain.c_str()) != 0) unlink(packed.c_str());
  }
  return {};
}

void RemoveLogs(const std::string& live) {
  for (const std::string& path : FilesBeside(live)) unlink(path.c_str());
  unlink(live.c_str());
}

int FirstUnloggedAttempt(const std::string& folder) {
  int first = 0;
  if (const auto names = ListFolder(folder)) {
    for (const std::string_view name : *names) {
      const size_t suffix = name.find(".log");
      const auto attempt = suffix == std::string_view::npos ? std::nullopt : ParseNumber<int>(name.substr(0, suffix));
      if (attempt && *attempt < INT_MAX) first = std::max(first, *attempt + 1);
    }
  }
  return first;
}

}  // namespace podloop
