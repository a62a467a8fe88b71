#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace podloop {

namespace json = boost::json;

using StringMap = std::map<std::string, std::string, std::less<>>;

Result<json::value> ParseJson(std::string_view text);

// Reads JSON of unknown shape without throwing: what is absent or of another type reads as empty.
// JsonView(pod)["metadata"]["name"].String(). The value must outlive the view.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const json::value& value) : value_(&value) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  JsonView operator[](std::string_view key) const;

  std::string_view Text() const;
  std::string String() const { return std::string(Text()); }
  int64_t Int(int64_t fallback = 0) const { return OptionalInt().value_or(fallback); }
  bool Bool(bool fallback = false) const { return OptionalBool().value_or(fallback); }
  std::optional<int64_t> OptionalInt() const;
  std::optional<bool> OptionalBool() const;
  const json::array& Items() const;     // for (JsonView item : view.Items())
  const json::object& Members() const;  // for (const auto& [key, value] : view.Members())
  std::vector<std::string> Strings() const;
  StringMap Map() const;
  const json::value& Value() const;

 private:
  const json::value* value_ = nullptr;
};

json::object ToJson(const StringMap& map);
json::array ToJson(const std::vector<std::string>& strings);

}  // namespace podloop
