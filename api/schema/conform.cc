#include "api/schema/conform.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "api/quantity.h"
#include "base/text.h"
#include "base/time.h"

namespace podloop {
namespace {

using schema::Field;
using schema::Holder;
using schema::Shape;

std::string_view TypeName(const json::value& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "a mapping";
  return value.is_string() ? "text" : value.is_bool() ? "a boolean" : "a number";
}

void FailType(const Cursor& at, std::string_view wanted, std::string_view advice = "") {
  at.Fail(fmt::format("must be {}, not {}{}", wanted, TypeName(at.Value()), advice));
}

void FailNotText(const Cursor& at) { FailType(at, "text", at.Value().is_structured() ? "" : "; put it in quotes"); }

std::string_view UnquoteAdvice(JsonView value) {
  const std::string_view text = value.Text();
  return text == "true" || text == "false" || ParseNumber<int64_t>(text) ? "; remove the quotes" : "";
}

void CheckText(const Cursor& at, const Field& field, Syntax syntax) {
  const std::string_view text = at.Text();
  if (const std::string_view fault = SyntaxFault(syntax, text); !fault.empty()) {
    // A bad name of this kind often holds the value too, as in "name: KEY=secret".
    const bool quiet = syntax == Syntax::kEnvName || syntax == Syntax::kHeaderName;
    at.Fail(quiet ? std::string(fault) : fmt::format("{}, got {}", fault, Quoted(text)));
  }
  if (field.choices == nullptr) return;
  const std::vector<std::string_view> choices = Words(field.choices);
  if (std::ranges::find(choices, text) == choices.end()) {
    at.Fail(fmt::format("must be {}{}, got {}", choices.size() > 1 ? "one of " : "", fmt::join(choices, ", "),
                        Quoted(text)));
  }
}

json::value ConformInteger(const Cursor& at, const Field& field, bool zero_is_unset) {
  const double real = at.Value().is_double() ? at.Value().get_double() : 0;
  const bool whole = at.Value().is_int64() || (at.Value().is_double() && std::abs(real) < 9e18 && at.OptionalInt());
  if (!whole) {
    at.Value().is_number() ? at.Fail("must be a whole number that fits in 64 bits")
                           : FailType(at, "a whole number", UnquoteAdvice(at.view()));
    return nullptr;
  }
  const int64_t number = at.Int();
  if (number == 0 && zero_is_unset) return nullptr;
  const bool wide = field.shape == Shape::kInt64;
  const int64_t min = wide && field.min == INT32_MIN ? INT64_MIN : field.min;
  const int64_t max = wide ? field.max : std::min<int64_t>(field.max, INT32_MAX);
  if (number < min && field.max == INT64_MAX) {
    at.Fail(fmt::format("must be at least {}, got {}", min, number));
  } else if (number < min || number > max) {
    const std::string_view advice = max == 0777 ? "; an octal mode needs its leading 0, as in 0644" : "";
    at.Fail(fmt::format("must be from {} to {}, got {}{}", min, max, number, advice));
  }
  return number;
}

// Go's spelling, which decides the format of a quantity that was written as a number.
std::string NumberText(const json::value& number) {
  if (!number.is_double()) return json::serialize(number);
  const double real = number.get_double();
  char text[64];
  const bool fixed = std::abs(real) >= 1e-6 && std::abs(real) < 1e21;
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  return {text, std::to_chars(text, std::end(text), real, format).ptr};
}

json::value ConformQuantity(const Cursor& at, const Field& field) {
  if (!at) return "0";
  const std::string text = at.Value().is_number() ? NumberText(at.Value()) : std::string(Trim(at.Text()));
  Result<Quantity> amount = Quantity::Parse(text);
  if (!amount) {
    at.Fail(amount.error().message + (text.empty() ? "" : ", got " + Quoted(text)));
    return nullptr;
  }
  return json::string_view((field.holder == Holder::kMap ? amount->RoundedUpToMilli() : *amount).String());
}

json::value ConformText(const Cursor& at, const Field& field, bool zero_is_unset) {
  if (at && !at.Value().is_string()) {
    FailNotText(at);
    return nullptr;
  }
  if (at.Text().empty() && zero_is_unset) return nullptr;
  if (field.shape == Shape::kBytes && !DecodeBase64(at.Text())) {
    at.Fail(fmt::format("must be base64; plain text goes under {}", field.name == "data" ? "stringData" : "data"));
  }
  at.FailIf(field.shape == Shape::kTime && !ParseTime(at.Text()), "must be a time such as 2025-01-31T12:00:00Z");
  CheckText(at, field, field.shape == Shape::kPort ? Syntax::kPortName : field.syntax);
  return json::string_view(at.Text());
}

json::value ConformPercent(const Cursor& at) {
  const std::string_view text = at.Text();
  if (!text.ends_with('%') || !ParseNumber<uint32_t>(text.substr(0, text.size() - 1))) {
    at.Fail("must be a number without quotes or a percentage such as 25%, got " + Quoted(text));
  }
  return json::string_view(text);
}

json::object ConformMembers(const Cursor& object, schema::Fields fields);

// Null if the value is not set or unusable. In a list or a map, a null stands for the type's zero.
json::value ConformOne(const Cursor& at, const Field& field) {
  const bool zero_is_unset = field.holder == Holder::kOne && !field.keeps_zero;
  switch (field.shape) {
    case Shape::kString:
    case Shape::kBytes:
    case Shape::kTime: return ConformText(at, field, zero_is_unset);
    case Shape::kBool:
      if (!at.Value().is_bool()) FailType(at, "true or false", UnquoteAdvice(at.view()));
      return at.Bool() || !zero_is_unset ? json::value(at.Bool()) : nullptr;
    case Shape::kInt32:
    case Shape::kInt64: return at ? ConformInteger(at, field, zero_is_unset) : 0;
    case Shape::kPort:
      at.FailIf(!UnquoteAdvice(at.view()).empty() && !Matches(Syntax::kPortName, at.Text()),
                "must be a port's name or a number without quotes");
      return at.Value().is_string() ? ConformText(at, field, !field.required)
                                    : ConformInteger(at, field, !field.required);
    case Shape::kIntOrPercent: return at.Value().is_string() ? ConformPercent(at) : ConformInteger(at, field, false);
    case Shape::kQuantity: return ConformQuantity(at, field);
    case Shape::kObject:
      if (at && !at.Value().is_object()) FailType(at, "a mapping");
      return ConformMembers(at, field.Members());
    case Shape::kIgnored: return nullptr;
  }
  return nullptr;
}

json::value ConformList(const Cursor& at, const Field& field) {
  if (!at.Value().is_array()) FailType(at, "a list", "; start each item with \"- \"");
  json::array items;
  items.reserve(at.Items().size());
  // Defaults make an item larger, so a flood of bad ones must end early.
  for (size_t i = 0; i < at.Items().size() && at.findings().HasRoomFor(Severity::kError); ++i) {
    items.push_back(ConformOne(at.At(i), field));
  }
  return items.empty() ? json::value() : std::move(items);
}

json::value ConformMap(const Cursor& at, const Field& field) {
  if (!at.Value().is_object()) FailType(at, "a mapping");
  json::object entries(at.Members().size());
  for (const auto& member : at.Members()) {
    const Cursor entry = at[member.key()];
    if (const std::string_view fault = SyntaxFault(field.key_syntax, member.key()); !fault.empty()) {
      // A bad key may be a value that lost its colon.
      (field.sensitive ? at : entry).Fail(fmt::format("each key {}", fault));
    } else {
      entries[member.key()] = ConformOne(entry, field);
    }
  }
  return entries.empty() ? json::value() : std::move(entries);
}

json::object ConformMembers(const Cursor& object, schema::Fields fields) {
  json::object members;
  for (const Field& field : fields) {
    json::value value;
    if (object.view()[field.name]) {
      const auto conform = field.holder == Holder::kOne    ? ConformOne
                           : field.holder == Holder::kList ? ConformList
                                                           : ConformMap;
      value = conform(object[field.name], field);
    }
    if (value.is_null() && field.fallback != nullptr) value = DefaultOf(field);
    if (!value.is_null()) {
      members[field.name] = std::move(value);
    } else if (field.required) {
      object[field.name].Fail(field.holder == Holder::kOne ? "is required" : "is required and must not be empty");
    }
  }
  return members;
}

std::string AdviceOnUnknown(std::string_view name, schema::Fields fields, schema::Fields outer) {
  std::vector<std::string_view> names;
  for (const Field& field : fields) names.push_back(field.name);
  if (const std::string guess = DidYouMean(name, names); !guess.empty()) return "; " + guess;
  if (schema::Find(outer, name) != nullptr) return "; it belongs one level up, so check its indentation";
  for (const Field& field : fields) {
    if (field.holder == Holder::kOne && schema::Find(field.Members(), name) != nullptr) {
      return fmt::format("; did you mean {}.{}?", field.name, name);
    }
  }
  return "";
}

bool IsSensitiveText(const Field& field) { return field.sensitive && field.holder == Holder::kOne; }

void WarnOfUnknownFields(const Cursor& object, schema::Fields fields, schema::Fields outer) {
  for (const auto& member : object.Members()) {
    if (!object.findings().HasRoomFor(Severity::kWarning)) return;
    const Field* field = schema::Find(fields, member.key());
    if (field != nullptr && field->shape != Shape::kObject) continue;
    const Cursor value = object[member.key()];
    if (const size_t mark = member.key().find_first_of(":="); mark != std::string_view::npos) {
      // What follows the mark is a value, which may be secret.
      object[member.key().substr(0, mark + 1)].Warn("unknown field; put \": \" between a name and its value",
                                                    Problem::Kind::kUnknownField);
    } else if (field == nullptr && member.value().is_null() && std::ranges::any_of(fields, IsSensitiveText)) {
      // In {name: A, value: x,y} the rest of the value passes for a field.
      object.Warn("unknown field with no value; put a value that holds a comma in quotes",
                  Problem::Kind::kUnknownField);
    } else if (field == nullptr) {
      value.Warn("unknown field" + AdviceOnUnknown(member.key(), fields, outer), Problem::Kind::kUnknownField);
    } else if (field->holder == Holder::kOne) {
      WarnOfUnknownFields(value, field->Members(), fields);
    } else {
      for (size_t i = 0; i < value.Items().size(); ++i) WarnOfUnknownFields(value.At(i), field->Members(), fields);
    }
  }
}

}  // namespace

json::value DefaultOf(const Field& field) {
  const std::string_view text = field.fallback;
  switch (field.shape) {
    case Shape::kObject: return json::object();
    case Shape::kBool: return text == "true";
    case Shape::kInt32:
    case Shape::kInt64: return ParseNumber<int64_t>(text).value_or(0);
    default: return json::string_view(text);
  }
}

json::object Conform(const Cursor& object, schema::Fields fields) {
  WarnOfUnknownFields(object, fields, {});
  return ConformMembers(object, fields);
}

}  // namespace podloop
