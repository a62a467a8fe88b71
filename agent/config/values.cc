#include "agent/config/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <filesystem>

#include "agent/config/field_value.h"

namespace podloop::config {
namespace {

std::string AbsolutePath(const std::string& base, std::string_view path) {
  std::error_code ignored;
  std::string whole = std::filesystem::absolute(std::filesystem::path(base) / path, ignored).lexically_normal();
  if (whole.size() > 1 && whole.ends_with('/')) whole.pop_back();
  return whole;
}

json::object Overlay(json::object map, const json::object& patch) {
  for (const auto& [key, member] : patch) {
    if (member.is_null()) {
      map.erase(key);
    } else {
      map[key] = member;
    }
  }
  return map;
}

}  // namespace

void Values::Set(const Field& field, const json::value& value, Place place, bool merge, const std::string& base) {
  SetPlace(std::string(field.key()), std::move(place));
  auto normal = Normalize(field.type, value);
  if (!normal) return Reject(field.key(), normal.error().message);
  if (normal->is_null()) {
    values_.erase(field.key());
    return;
  }
  if (const std::string_view path = JsonView(*normal).Text();
      !path.empty() && (field.type == Type::kPath || field.type == Type::kPathOrNone)) {
    *normal = AbsolutePath(base, path);
  }
  if (normal->is_object()) {
    const json::value earlier = merge ? Get(field.key()) : json::value();
    *normal = Overlay(JsonView(earlier).Members(), normal->get_object());
  }
  values_[field.key()] = std::move(*normal);
}

json::value Values::Get(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? Default(key) : found->second;
}

json::value Values::Default(std::string_view key) {
  const Field* field = FindField(key);
  assert(field != nullptr);
  if (field->fallback.empty()) return nullptr;
  return *Normalize(field->type, *ParseFlag(field->type, field->fallback));
}

Duration Values::Time(std::string_view key, Duration least, Duration most) {
  const Duration time = ParseDuration(Text(key)).value_or(0s);
  if (IsSet(key) && (time < least || time > most)) {
    Reject(key, fmt::format("must be at {} {}, got {}", time < least ? "least" : "most",
                            FormatDuration(time < least ? least : most), Text(key)));
  }
  return time;
}

Duration Values::TimeOrOff(std::string_view key) const {
  return std::max<Duration>(ParseDuration(Text(key)).value_or(0s), 0s);
}

Duration Values::Period(std::string_view key) {
  if (TimeOrOff(key) == 0s) {
    Warn(key, "is negative, so the default is used");
    values_.erase(key);
  }
  return TimeOrOff(key);
}

int Values::Int(std::string_view key, int least, int most) {
  const int64_t number = JsonView(Get(key)).Int();
  if (IsSet(key) && (number < least || number > most)) {
    Reject(key, most == INT32_MAX && number < least
                    ? fmt::format("must be at least {}, got {}", least, number)
                    : fmt::format("must be from {} to {}, got {}", least, most, number));
  }
  return static_cast<int>(std::clamp<int64_t>(number, IsSet(key) ? least : INT32_MIN, most));
}

std::string Values::Choice(std::string_view key, std::initializer_list<std::string_view> choices) {
  std::string text = Text(key);
  if (IsSet(key) && std::ranges::count(choices, text) == 0) {
    Reject(key, fmt::format("must be {}, got \"{}\"", fmt::join(choices, " or "), text));
  }
  return text;
}

void Values::Reject(std::string_view key, std::string message, std::string_view within) {
  const std::string path = fmt::format("{}{}", key, within);
  const auto whole = places_.find(key);
  if (whole == places_.end()) return Report({.file = "the defaults", .field = path, .message = std::move(message)});
  if (whole->second.line == 0) return Report({.file = whole->second.file, .message = std::move(message)});
  const auto part = places_.find(path);
  const Place& place = (part == places_.end() ? whole : part)->second;
  Report({.file = place.file, .line = place.line, .field = path, .message = std::move(message)});
}

void Values::Warn(std::string_view key, std::string message, std::string_view within) {
  Reject(key, std::move(message), within);
  problems_.back().severity = Severity::kWarning;
}

}  // namespace podloop::config
