#include "agent/config/field_value.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"

namespace podloop::config {
namespace {

Error Wanted(std::string_view what, const json::value& got) {
  const std::string shown = got.is_object() ? "a map" : got.is_array() ? "a list" : json::serialize(got);
  return {fmt::format("must be {}, got {}", what, shown), Code::kInvalid};
}

// People leave the quotes off quantities, as in `cpu: 1`.
std::optional<std::string> ScalarText(const json::value& value) {
  if (value.is_string()) return JsonView(value).String();
  if (value.is_double()) return fmt::format("{}", value.get_double());
  return value.is_number() ? std::optional(json::serialize(value)) : std::nullopt;
}

Result<json::value> NormalizeList(const json::value& value) {
  if (!value.is_array()) return Wanted("a list, such as [a, b]", value);
  json::array items = value.get_array();
  for (json::value& item : items) {
    if (item.is_null()) item = "";  // What a template leaves of a variable that is not set.
    if (!item.is_string()) return Wanted("a list of strings", item);
  }
  return json::value(std::move(items));
}

// A null member stays, since in a drop-in it removes the key.
Result<json::value> NormalizeMap(Type type, const json::value& value) {
  // A header's value may be a password.
  const Error bad_headers{"must map each header's name to a list of values", Code::kInvalid};
  if (!value.is_object()) return type == Type::kHeaders ? bad_headers : Wanted("a map", value);
  json::object map = value.get_object();
  for (auto& [key, member] : map) {
    if (member.is_null()) continue;
    if (type == Type::kHeaders && !NormalizeList(member)) return bad_headers;
    if (type == Type::kGates && !member.is_bool()) return Wanted("true or false for " + std::string(key), member);
    if (type != Type::kMap) continue;
    const auto text = ScalarText(member);
    if (!text) return Wanted("a string for " + std::string(key), member);
    member = *text;
  }
  return json::value(std::move(map));
}

json::value ParseGoBool(std::string_view text) {
  const std::string lower = Lower(text);
  if (lower == "true" || lower == "t" || lower == "1") return true;
  if (lower == "false" || lower == "f" || lower == "0") return false;
  return json::value(text);
}

std::optional<int64_t> ParseGoInt(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (!text.starts_with("0x")) return ParseNumber<int64_t>(text);
  int64_t number = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()) + 2, end, number, 16);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// key[=value]:Effect
Result<json::value> ParseTaintFlag(std::string_view text) {
  json::array taints;
  for (const std::string_view taint : Split(text, ',')) {
    const size_t colon = taint.rfind(':');
    if (colon == std::string_view::npos) return Wanted("key=value:Effect", json::value(taint));
    const size_t equals = std::min(taint.find('='), colon);
    taints.push_back(json::object{{"key", taint.substr(0, equals)},
                                  {"value", equals < colon ? taint.substr(equals + 1, colon - equals - 1) : ""},
                                  {"effect", taint.substr(colon + 1)}});
  }
  return json::value(std::move(taints));
}

// 0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=2Gi
Result<json::value> ParseNodeAmountsFlag(std::string_view text) {
  json::array nodes;
  for (const std::string_view entry : Split(text, ';')) {
    if (Trim(entry).empty()) continue;
    const auto halves = Split(entry, ':');
    const auto node = halves.size() == 2 ? ParseGoInt(Trim(halves[0])) : std::nullopt;
    if (!node) return Wanted("node:name=amount,... such as 0:memory=1Gi", json::value(entry));
    json::object limits;
    for (const std::string_view pair : Split(halves[1], ',')) {
      const auto sides = Split(pair, '=');
      if (sides.size() != 2) return Wanted("name=amount", json::value(pair));
      limits[Trim(sides[0])] = Trim(sides[1]);
    }
    nodes.push_back(json::object{{"numaNode", *node}, {"limits", std::move(limits)}});
  }
  return json::value(std::move(nodes));
}

Result<json::value> ParseMapFlag(Type type, std::string_view text) {
  json::object map;
  for (const std::string_view pair : Split(text, ',')) {
    if (Trim(pair).empty()) continue;
    // A label may be a bare key, as in --node-labels=spare.
    const size_t middle = std::min(pair.find_first_of(type == Type::kHeaders ? ":" : "=<"), pair.size());
    if (middle == pair.size() && type != Type::kMap) {
      return type == Type::kHeaders ? Error{"must be name:value pairs"} : Wanted("key=value pairs", json::value(pair));
    }
    json::value& member = map[Trim(pair.substr(0, middle))];
    const std::string_view value = Trim(pair.substr(std::min(middle + 1, pair.size())));
    if (type != Type::kHeaders) {
      member = type == Type::kGates ? ParseGoBool(value) : json::value(value);
    } else {
      (member.is_array() ? member.get_array() : member.emplace_array()).emplace_back(value);
    }
  }
  return json::value(std::move(map));
}

}  // namespace

Result<json::value> Normalize(Type type, const json::value& value) {
  if (value.is_null()) return value;
  switch (type) {
    case Type::kBool:
      if (!value.is_bool()) return Wanted("true or false", value);
      return value;
    case Type::kInt:
    case Type::kCount: {
      const auto number = JsonView(value).OptionalInt();
      const bool quoted = ParseNumber<int64_t>(JsonView(value).Text()).has_value();
      if (!number) return Wanted(quoted ? "a whole number without quotes" : "a whole number", value);
      return type == Type::kCount && *number == 0 ? json::value() : json::value(*number);
    }
    case Type::kDuration:
    case Type::kDurationOrOff: {
      const auto duration = ParseDuration(ScalarText(value).value_or(""));
      if (!duration) return Wanted("a duration such as 30s or 1m30s", value);
      return *duration == 0s ? json::value() : json::value(FormatDuration(*duration));
    }
    case Type::kText:
    case Type::kPath:
    case Type::kPathOrNone: {
      const auto text = ScalarText(value);
      if (!text) return Wanted("a string", value);
      return text->empty() && type != Type::kPathOrNone ? json::value() : json::value(*text);
    }
    case Type::kList: return NormalizeList(value);
    case Type::kMap:
    case Type::kGates:
    case Type::kHeaders: return NormalizeMap(type, value);
    case Type::kTaints:
      if (!value.is_array()) return Wanted("a list of taints", value);
      return value;
    case Type::kNodeAmounts:
      if (!value.is_array()) return Wanted("a list of numaNode and limits", value);
      return value;
    case Type::kAny: break;
  }
  return value == json::value(0) ? json::value() : value;
}

Result<json::value> ParseFlag(Type type, std::string_view text) {
  switch (type) {
    case Type::kBool: return ParseGoBool(text);
    case Type::kInt:
    case Type::kCount:
      if (const auto number = ParseGoInt(text)) return json::value(*number);
      return Wanted("a whole number", json::value(text));
    // The kubelet fills its defaults in before it reads flags, so only a file's zero gives way to them.
    case Type::kDurationOrOff: return json::value(ParseDuration(text) == 0s ? "-1s" : text);
    case Type::kList: {
      json::array items;
      for (const std::string_view item : Split(text, ',')) {
        if (!Trim(item).empty()) items.emplace_back(Trim(item));
      }
      return json::value(std::move(items));
    }
    case Type::kMap:
    case Type::kGates:
    case Type::kHeaders: return ParseMapFlag(type, text);
    case Type::kTaints: return ParseTaintFlag(text);
    case Type::kNodeAmounts: return ParseNodeAmountsFlag(text);
    default: return json::value(text);
  }
}

}  // namespace podloop::config
