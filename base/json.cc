#include "base/json.h"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <cmath>

namespace podloop {
namespace {

// Boost reads 1e999 as infinity and 0e999 as NaN, and would write either back as no JSON at all.
bool HasOnlyFiniteNumbers(const json::value& value) {
  if (const json::array* items = value.if_array()) return std::ranges::all_of(*items, HasOnlyFiniteNumbers);
  if (const json::object* members = value.if_object()) {
    return std::ranges::all_of(*members, [](const auto& member) { return HasOnlyFiniteNumbers(member.value()); });
  }
  return !value.is_double() || std::isfinite(value.get_double());
}

}  // namespace

Result<json::value> ParseJson(std::string_view text) {
  json::parse_options options;
  options.max_depth = 100;
  json::error_code error;
  json::value value = json::parse(text, error, {}, options);
  if (error) return Error{"invalid JSON: " + error.message(), Code::kInvalid};
  if (!HasOnlyFiniteNumbers(value)) return Error{"invalid JSON: a number is out of range", Code::kInvalid};
  return value;
}

JsonView JsonView::operator[](std::string_view key) const {
  if (value_ == nullptr || !value_->is_object()) return {};
  const json::value* member = value_->get_object().if_contains(key);
  return member != nullptr ? JsonView(*member) : JsonView();
}

const json::value& JsonView::Value() const {
  if (value_ != nullptr) return *value_;
  static const json::value kNull;
  return kNull;
}

std::string_view JsonView::Text() const {
  if (value_ == nullptr || !value_->is_string()) return "";
  return value_->get_string();
}

std::optional<int64_t> JsonView::OptionalInt() const {
  json::error_code error;
  const auto number = Value().to_number<int64_t>(error);
  return error ? std::nullopt : std::optional(number);
}

std::optional<bool> JsonView::OptionalBool() const {
  return Value().is_bool() ? std::optional(Value().get_bool()) : std::nullopt;
}

const json::array& JsonView::Items() const {
  if (value_ != nullptr && value_->is_array()) return value_->get_array();
  static const json::array kNone;
  return kNone;
}

const json::object& JsonView::Members() const {
  if (value_ != nullptr && value_->is_object()) return value_->get_object();
  static const json::object kNone;
  return kNone;
}

std::vector<std::string> JsonView::Strings() const {
  std::vector<std::string> strings;
  strings.reserve(Items().size());
  for (const JsonView item : Items()) strings.push_back(item.String());
  return strings;
}

StringMap JsonView::Map() const {
  StringMap map;
  for (const auto& [key, value] : Members()) map.emplace(key, JsonView(value).Text());
  return map;
}

json::object ToJson(const StringMap& map) {
  json::object object(map.size());
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

json::array ToJson(const std::vector<std::string>& strings) { return json::array(strings.begin(), strings.end()); }

}  // namespace podloop
