#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "api/document/document_builder.h"
#include "base/text.h"

namespace podloop {
namespace {

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// Go's integer syntax, in which a leading 0 means octal.
std::optional<json::value> YamlInteger(std::string_view digits, bool negative) {
  int base = 10;
  if (digits.size() > 1 && digits.front() == '0') {
    const std::string prefix = Lower(digits.substr(0, 2));
    base = prefix == "0x" ? 16 : prefix == "0b" ? 2 : 8;
    if (base != 8 || prefix == "0o") digits.remove_prefix(2);
  }
  uint64_t size = 0;
  const char* const end = std::to_address(digits.end());
  const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, size, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  if (size > INT64_MAX) return negative ? std::nullopt : std::optional(json::value(size));
  return json::value(static_cast<int64_t>(size) * (negative ? -1 : 1));
}

std::optional<json::value> YamlNumber(std::string_view text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string digits(text);
  std::erase(digits, '_');
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.erase(0, 1);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  if (std::optional<json::value> integer = YamlInteger(digits, negative)) return integer;
  const std::optional<double> number = ParseNumber<double>(digits);
  return number ? std::optional(json::value(negative ? -*number : *number)) : std::nullopt;
}

// An unquoted scalar, by the YAML 1.1 rules of Kubernetes' parser: no base 60, and dates stay text.
Result<json::value> ResolveScalar(std::string_view text) {
  if (IsAnyOf(text, {"", "~", "null", "Null", "NULL"})) return json::value();
  if (IsAnyOf(text, {"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"})) {
    return json::value(true);
  }
  if (IsAnyOf(text, {"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"})) {
    return json::value(false);
  }
  const std::string_view magnitude = text.substr(text.find_first_of("+-") == 0 ? 1 : 0);
  if (IsAnyOf(text, {".nan", ".NaN", ".NAN"}) || IsAnyOf(magnitude, {".inf", ".Inf", ".INF"})) {
    return Error{"is not a finite number; if it is text, put it in quotes"};
  }
  if (std::optional<json::value> number = YamlNumber(text)) return std::move(*number);
  return json::value(json::string_view(text));
}

Result<json::value> ResolveTagged(std::string_view text, std::string_view tag) {
  if (tag == "tag:yaml.org,2002:binary") {
    const std::optional<std::string> bytes = DecodeBase64(text);
    if (!bytes) return Error{"!!binary needs base64"};
    return json::value(json::string_view(ValidUtf8(*bytes)));
  }
  if (!IsAnyOf(tag, {YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG})) {
    return json::value(json::string_view(text));
  }
  Result<json::value> value = ResolveScalar(text);
  if (!value) return value;
  const bool fits = value->is_number() ? tag == YAML_FLOAT_TAG || (tag == YAML_INT_TAG && !value->is_double())
                    : value->is_bool() ? tag == YAML_BOOL_TAG
                                       : value->is_null() && tag == YAML_NULL_TAG;
  if (!fits) return Error{"the value is not of the type that its tag names"};
  return value;
}

std::string_view YamlText(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

bool AddScalar(const yaml_event_t& event, DocumentBuilder& builder) {
  const auto& scalar = event.data.scalar;
  const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
  const bool plain = scalar.style == YAML_PLAIN_SCALAR_STYLE && scalar.tag == nullptr;
  const bool merge = plain || YamlText(scalar.tag) == "tag:yaml.org,2002:merge";
  if (merge && text == "<<" && builder.WantsKey()) return builder.AddMergeKey();
  if (plain && builder.WantsKey()) {
    // It would pass for a field that it is not, and no name in Kubernetes holds one.
    const std::string invisible = ShowInvisible(text, event.start_mark.line + 1, event.start_mark.column + 1);
    if (!invisible.empty()) return builder.Fail("invalid key" + invisible);
  }
  Result<json::value> value = plain ? ResolveScalar(text) : ResolveTagged(text, YamlText(scalar.tag));
  return value ? builder.Add(std::move(*value), YamlText(scalar.anchor)) : builder.Fail(value.error().message);
}

// Returns whether to go on.
bool HandleYamlEvent(const yaml_event_t& event, DocumentBuilder& builder) {
  switch (event.type) {
    case YAML_SCALAR_EVENT: return AddScalar(event, builder);
    case YAML_ALIAS_EVENT: return builder.AddAlias(YamlText(event.data.alias.anchor));
    case YAML_SEQUENCE_START_EVENT: return builder.Open(json::array(), YamlText(event.data.sequence_start.anchor));
    case YAML_MAPPING_START_EVENT: return builder.Open(json::object(), YamlText(event.data.mapping_start.anchor));
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: return builder.Close();
    case YAML_STREAM_END_EVENT: return false;
    default: return true;
  }
}

// What may lie behind a syntax error on a line that looks right. `last` counts from 0.
std::string ShowUnseen(std::string_view text, size_t last) {
  std::string invisible;
  std::string_view line;
  // The parser may notice a mistake many lines on, so the nearest earlier line that hides something counts too.
  for (size_t index = 0; index <= last; ++index) {
    line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (std::string shown = ShowInvisible(line, index + 1); !shown.empty()) invisible = std::move(shown);
  }
  const bool has_tab = line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos;
  return has_tab ? "; indent with spaces, not tabs" : invisible;
}

void ReportYamlError(const yaml_parser_t& parser, std::string_view text, DocumentBuilder& builder) {
  const std::string_view problem = parser.problem != nullptr ? parser.problem : "out of memory";
  if (parser.error == YAML_READER_ERROR) {
    builder.MoveTo(static_cast<int>(std::ranges::count(text.substr(0, parser.problem_offset), '\n')) + 1);
    builder.Fail(fmt::format("{}; save the file as UTF-8 text", problem));
    return;
  }
  std::string message = fmt::format("invalid YAML at column {}: {}", parser.problem_mark.column + 1, problem);
  if (parser.context != nullptr) {
    message += fmt::format(" {} that starts on line {}", parser.context, parser.context_mark.line + 1);
  }
  message += parser.encoding == YAML_UTF8_ENCODING
                 ? ShowUnseen(text, parser.problem_mark.line)
                 : "; the file is UTF-16: if it was joined from several, save it as UTF-8";
  builder.MoveTo(static_cast<int>(parser.problem_mark.line) + 1);
  builder.Fail(std::move(message));
}

}  // namespace

Documents ReadYaml(std::string_view text, std::string_view file) {
  DocumentBuilder builder(file);
  if (text.empty()) return {};
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) std::abort();  // Out of memory.
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> cleanup(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  for (bool more = true; more;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) {
      ReportYamlError(parser, text, builder);
      break;
    }
    builder.MoveTo(static_cast<int>(event.start_mark.line) + 1);
    more = HandleYamlEvent(event, builder);
    yaml_event_delete(&event);
  }
  Documents read = std::move(builder).Finish();
  read.undecodable = parser.error == YAML_READER_ERROR;
  return read;
}

}  // namespace podloop
