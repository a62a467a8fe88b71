#include <fmt/format.h>

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <cmath>

#include "api/document/document_builder.h"
#include "base/text.h"

namespace podloop {
namespace {

// The handler that Boost's parser calls. Its names are Boost's.
class JsonEvents {
 public:
  static constexpr size_t max_object_size = -1, max_array_size = -1, max_key_size = -1, max_string_size = -1;
  using Failure = json::error_code&;
  using Text = json::string_view;

  explicit JsonEvents(DocumentBuilder& builder) : builder_(builder) {}

  bool on_document_begin(Failure) { return true; }
  bool on_document_end(Failure) { return true; }
  bool on_object_begin(Failure failure) { return Check(builder_.Open(json::object()), failure); }
  bool on_object_end(size_t, Failure failure) { return Check(builder_.Close(), failure); }
  bool on_array_begin(Failure failure) { return Check(builder_.Open(json::array()), failure); }
  bool on_array_end(size_t, Failure failure) { return Check(builder_.Close(), failure); }
  bool on_key_part(Text part, size_t size, Failure failure) { return on_string_part(part, size, failure); }
  bool on_key(Text part, size_t size, Failure failure) { return on_string(part, size, failure); }
  bool on_string_part(Text part, size_t, Failure) {
    text_.append(part);
    return true;
  }
  bool on_string(Text part, size_t, Failure failure) { return Add(std::exchange(text_.append(part), {}), failure); }
  bool on_number_part(Text, Failure) { return true; }
  bool on_int64(int64_t number, Text, Failure failure) { return Add(number, failure); }
  bool on_uint64(uint64_t number, Text, Failure failure) { return Add(number, failure); }
  bool on_double(double number, Text text, Failure failure) {
    // Boost 1.81 can be off in the last place, which would round a quantity up.
    number = ParseNumber<double>(text).value_or(number);
    if (std::isfinite(number)) return Add(number, failure);
    return Check(builder_.Fail("the number is too large; if it is text, put it in quotes"), failure);
  }
  bool on_bool(bool value, Failure failure) { return Add(value, failure); }
  bool on_null(Failure failure) { return Add(nullptr, failure); }
  bool on_comment_part(Text, Failure) { return true; }
  bool on_comment(Text, Failure) { return true; }

 private:
  bool Add(json::value value, Failure failure) { return Check(builder_.Add(std::move(value)), failure); }
  // The builder holds the real cause.
  static bool Check(bool accepted, Failure failure) {
    if (!accepted) failure = json::error::syntax;
    return accepted;
  }

  DocumentBuilder& builder_;
  json::string text_;
};

}  // namespace

Documents ReadJson(std::string_view text, std::string_view file) {
  DocumentBuilder builder(file);
  json::parse_options options;
  options.max_depth = kMaxNesting + 1;
  json::basic_parser<JsonEvents> parser(options, builder);
  json::error_code error;
  bool within_document = false;
  // The parser does not say where it is, so it is fed a line at a time.
  for (int number = 1; !text.empty() && !error; ++number) {
    builder.MoveTo(number);
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    std::string_view rest = line;
    while (!error && !rest.empty() && (within_document || !Trim(rest).empty())) {
      rest.remove_prefix(parser.write_some(true, std::to_address(rest.begin()), rest.size(), error));
      within_document = !parser.done();
      if (!error && !within_document) parser.reset();
    }
    if (!error) continue;
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    const auto column = std::ranges::count_if(line.substr(0, line.size() - rest.size()), starts_character) + 1;
    builder.Fail(fmt::format("invalid JSON at column {}: {}{}", column, error.message(), ShowInvisible(line, number)));
  }
  if (within_document) builder.Fail("invalid JSON: the file ends too early");
  return std::move(builder).Finish();
}

}  // namespace podloop
