#include "api/schema/annotations.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/schema/formats.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kBackoffAnnotation = "podloop.io/max-restart-backoff";
constexpr std::string_view kRestartAnnotation = "podloop.io/restart-on-config-change";
constexpr std::string_view kDevicesAnnotation = "podloop.io/devices";
constexpr std::string_view kPodloopAnnotations[] = {kBackoffAnnotation, kRevertAnnotation, kRestartAnnotation,
                                                    kDevicesAnnotation, kOwnShimAnnotation};
constexpr Duration kLongestOption = 24h * 365;

Status SetPodloopOption(PodloopOptions& options, std::string_view key, std::string_view value) {
  if (key == kBackoffAnnotation || key == kRevertAnnotation) {
    const std::optional<Duration> duration = ParseDuration(value);
    if (!duration || *duration < 1s || *duration > kLongestOption) {
      return Error{"must be a duration from 1s to a year, such as 30s or 5m"};
    }
    (key == kBackoffAnnotation ? options.max_restart_backoff : options.revert_after) = duration;
  } else if (key == kRestartAnnotation || key == kOwnShimAnnotation) {
    if (value != "true" && value != "false") return Error{R"(must be "true" or "false")"};
    if (key == kRestartAnnotation) options.restart_on_config_change = value == "true";
  } else if (key == kDevicesAnnotation) {
    std::vector<std::string> devices;
    for (const std::string_view part : Split(value, ',')) {
      const std::string_view path = Trim(part);
      if (path.empty()) continue;
      if (!Matches(Syntax::kAbsolutePath, path) || !Matches(Syntax::kHostPath, path) || Words(path).size() > 1) {
        return Error{"must be absolute paths without '..', separated by commas, such as /dev/ttyUSB0,/dev/video0"};
      }
      devices.emplace_back(path);
    }
    std::ranges::sort(devices);
    devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
    options.devices = std::move(devices);
  }
  return {};
}

bool AppliesTo(Source source, std::string_view key) {
  if (key == kBackoffAnnotation) return true;
  if (key == kDevicesAnnotation) return source == Source::kFile || source == Source::kApp;
  // An app's releases revert, and follow their configuration, by rules of their own.
  return source == Source::kFile || source == Source::kHttp;
}

}  // namespace

PodloopOptions ReadPodloopOptions(const StringMap& annotations, Source source) {
  PodloopOptions options;
  for (const auto& [key, value] : annotations) {
    if (AppliesTo(source, key)) std::ignore = SetPodloopOption(options, key, value);
  }
  return options;
}

void CheckPodloopAnnotations(const Cursor& annotations) {
  PodloopOptions options;
  for (const auto& member : annotations.Members()) {
    const std::string_view key = member.key();
    if (std::ranges::count(kPodloopAnnotations, key) > 0) {
      const Cursor value = annotations[key];
      if (const Status set = SetPodloopOption(options, key, value.Text()); !set) {
        value.Fail(set.error().message + ", got " + Quoted(value.Text()));
      }
    } else if (const std::string guess = DidYouMean(key, kPodloopAnnotations); !guess.empty()) {
      annotations[key].Warn("unknown annotation; " + guess, Problem::Kind::kUnknownField);
    } else if (key.starts_with("podloop.io/")) {
      annotations[key].Warn(fmt::format("unknown annotation; podloop has {}", fmt::join(kPodloopAnnotations, ", ")),
                            Problem::Kind::kUnknownField);
    }
  }
}

}  // namespace podloop
