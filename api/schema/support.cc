#include "api/schema/support.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/document/document_builder.h"
#include "api/schema/schema.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kBackoffAnnotation = "podloop.io/max-restart-backoff";
constexpr std::string_view kRevertAnnotation = "podloop.io/revert-after";
constexpr std::string_view kRestartAnnotation = "podloop.io/restart-on-config-change";
constexpr std::string_view kDevicesAnnotation = "podloop.io/devices";
constexpr std::string_view kPodloopAnnotations[] = {kBackoffAnnotation, kRevertAnnotation, kRestartAnnotation,
                                                    kDevicesAnnotation};
constexpr Duration kLongestOption = 24h * 365;

std::string_view WhyRefused(const schema::Field& field, JsonView value, std::string_view parent, bool is_static) {
  if (field.support == schema::Support::kRefused) return "is not supported by podloop";
  if (field.support == schema::Support::kClusterOnly && is_static) return "works only for a pod from a cluster";
  if (field.name == "hostUsers" && !value.Bool()) return "user namespaces are not supported by podloop";
  if (field.name == "medium" && !value.Text().empty() && value.Text() != "Memory") {
    return "only disk and Memory are supported by podloop";
  }
  if (field.name == "restartPolicy" && parent != "spec" && (parent != "initContainers" || value.Text() != "Always")) {
    return "podloop supports only Always, on an init container; the pod's own is spec.restartPolicy";
  }
  return "";
}

void CollectRefusals(JsonView object, const schema::Field& type, const std::string& path, bool is_static,
                     std::vector<Refusal>& refusals) {
  for (const auto& [key, value] : object.Members()) {
    const schema::Field* field = schema::Find(type.Members(), key);
    if (field == nullptr) {
      // A newer API server may know more. Elsewhere that is harmless, but a volume would be missing its contents.
      if (type.name == "volumes" || type.name == "sources" || type.name == "valueFrom") {
        refusals.push_back({MemberPath(path, key), "is not known to podloop"});
      }
    } else if (value.is_null() || field->support == schema::Support::kCarried) {
      continue;
    } else if (const std::string_view reason = WhyRefused(*field, value, type.name, is_static); !reason.empty()) {
      refusals.push_back({MemberPath(path, key), std::string(reason)});
    } else if (field->shape == schema::Shape::kObject) {
      const std::string inner = MemberPath(path, key);
      CollectRefusals(value, *field, inner, is_static, refusals);
      size_t index = 0;
      for (const JsonView item : JsonView(value).Items()) {
        CollectRefusals(item, *field, fmt::format("{}[{}]", inner, index++), is_static, refusals);
      }
    }
  }
}

Status SetPodloopOption(PodloopOptions& options, std::string_view key, std::string_view value) {
  if (key == kBackoffAnnotation || key == kRevertAnnotation) {
    const std::optional<Duration> duration = ParseDuration(value);
    if (!duration || *duration < 1s || *duration > kLongestOption) {
      return Error{"must be a duration from 1s to a year, such as 30s or 5m"};
    }
    (key == kBackoffAnnotation ? options.max_restart_backoff : options.revert_after) = duration;
  } else if (key == kRestartAnnotation) {
    if (value != "true" && value != "false") return Error{R"(must be "true" or "false")"};
    options.restart_on_config_change = value == "true";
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

}  // namespace

std::vector<Refusal> FindRefusals(JsonView spec, bool is_static) {
  std::vector<Refusal> refusals;
  CollectRefusals(spec, schema::Object("spec", schema::kPodSpec), "", is_static, refusals);
  return refusals;
}

PodloopOptions ReadPodloopOptions(const StringMap& annotations, Source source) {
  PodloopOptions options;
  for (const auto& [key, value] : annotations) {
    const bool applies =
        key == kDevicesAnnotation ? source == Source::kFile : source != Source::kApi || key == kBackoffAnnotation;
    if (applies) std::ignore = SetPodloopOption(options, key, value);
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
