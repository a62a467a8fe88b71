#pragma once

// Every field of a Pod, ConfigMap and Secret as constant data: its type, its default, the rules that it must meet by
// itself, and what podloop does with it. Rules that span fields are in validation.h.

#include <cstdint>
#include <span>
#include <string_view>

#include "api/schema/formats.h"

namespace podloop::schema {

enum class Shape : uint8_t {
  kString,
  kBool,
  kInt32,
  kInt64,
  kQuantity,
  kPort,
  kIntOrPercent,
  kBytes,
  kTime,
  kObject,
  kIgnored
};
enum class Holder : uint8_t { kOne, kList, kMap };
enum class Support : uint8_t { kHonoured, kCarried, kRefused, kClusterOnly, kNotInManifests };

struct Field;
using Fields = std::span<const Field>;

struct Field {
  std::string_view name;
  Shape shape = Shape::kString;
  Holder holder = Holder::kOne;
  Support support = Support::kHonoured;
  Syntax syntax = Syntax::kAny;
  Syntax key_syntax = Syntax::kAny;
  bool required = false;
  bool keeps_zero = false;  // A pointer in Kubernetes. For other fields "", 0 and false mean "not set".
  bool sensitive = false;
  int32_t min = INT32_MIN;  // The two extremes stand for no bound.
  int64_t max = INT64_MAX;
  const char* choices = nullptr;  // Separated by spaces.
  const char* fallback = nullptr;
  const Field* first_member = nullptr;
  size_t member_count = 0;

  constexpr Fields Members() const { return {first_member, member_count}; }

  template <class T>
  constexpr Field With(T Field::* member, T value) const {
    Field copy = *this;
    copy.*member = value;
    return copy;
  }
  constexpr Field List() const { return With(&Field::holder, Holder::kList); }
  constexpr Field Map(Syntax keys = Syntax::kAny) const {
    return With(&Field::holder, Holder::kMap).With(&Field::key_syntax, keys);
  }
  constexpr Field Required() const { return With(&Field::required, true); }
  constexpr Field KeepsZero() const { return With(&Field::keeps_zero, true); }
  constexpr Field Sensitive() const { return With(&Field::sensitive, true); }
  constexpr Field OneOf(const char* words) const { return With(&Field::choices, words); }
  constexpr Field Default(const char* text) const { return With(&Field::fallback, text); }
  constexpr Field AtLeast(int32_t low) const { return With(&Field::min, low); }
  constexpr Field Within(int32_t low, int64_t high) const { return AtLeast(low).With(&Field::max, high); }
  constexpr Field Carried() const { return With(&Field::support, Support::kCarried); }
  constexpr Field Refused() const { return With(&Field::support, Support::kRefused); }
  constexpr Field ClusterOnly() const { return With(&Field::support, Support::kClusterOnly); }
  // Honoured for the pods of a cluster and of an app.
  constexpr Field NotInManifests() const { return With(&Field::support, Support::kNotInManifests); }
};

constexpr Field Str(std::string_view name, Syntax syntax = Syntax::kAny) { return {.name = name, .syntax = syntax}; }
constexpr Field Bool(std::string_view name) { return {name, Shape::kBool}; }
constexpr Field Int32(std::string_view name) { return {name, Shape::kInt32}; }
constexpr Field Int64(std::string_view name) { return {name, Shape::kInt64}; }
constexpr Field Amount(std::string_view name) { return Field{name, Shape::kQuantity}.KeepsZero(); }
constexpr Field Object(std::string_view name, Fields members) {
  return {.name = name, .shape = Shape::kObject, .first_member = members.data(), .member_count = members.size()};
}
constexpr Field Ignored(std::string_view name) { return {name, Shape::kIgnored}; }

extern const Fields kPod;
extern const Fields kPodSpec;
extern const Fields kConfigMap;
extern const Fields kSecret;
extern const Fields kList;

const Field* Find(Fields fields, std::string_view name);

}  // namespace podloop::schema
