#include "api/redaction.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

#include "api/encodings.h"
#include "api/expansion.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLeastDistinctBytes = 4;
// A long value is also sought in pieces, since the text may hold only its start or its end.
constexpr size_t kPieceBytes = 12;
constexpr size_t kLongestProgramName = 4096;
constexpr int kOpeningBits = 16;
constexpr std::string_view kUrlEnds = " \t\r\n\"'`<>";

size_t OpeningOf(std::string_view text) {
  uint32_t bytes = 0;
  std::memcpy(&bytes, std::to_address(text.begin()), sizeof bytes);
  return (bytes * 2654435761U) >> (32 - kOpeningBits);
}

bool IsSmallLetter(char c) { return c >= 'a' && c <= 'z'; }
bool IsAsciiLetter(char c) { return IsSmallLetter(c) || (c >= 'A' && c <= 'Z'); }
bool IsLetterOrDigit(char c) { return IsAsciiLetter(c) || (c >= '0' && c <= '9'); }

bool SeparatesWords(char c) {
  return static_cast<unsigned char>(c) <= ' ' ||
         std::string_view("\"'`\\;|&()<>{}[]=:@,?").find(c) != std::string::npos;
}

bool IsOrdinaryWord(std::string_view word) {
  if (word.ends_with('.') || word.ends_with('!')) word.remove_suffix(1);
  return !word.empty() && IsAsciiLetter(word[0]) && std::ranges::all_of(word.substr(1), IsSmallLetter);
}

bool IsLongOption(std::string_view word) {
  return word.starts_with("--") && std::ranges::all_of(word, [](char c) { return IsSmallLetter(c) || c == '-'; });
}

std::string Escaped(std::string_view value) {
  const std::string quoted = fmt::format("{:?}", value);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

Redaction::Redaction(std::string text) : text_(std::move(text)), marks_(text_.size()), openings_(1 << kOpeningBits) {
  for (const EncodedRun& run : FindEncodedRuns(text_)) {
    decoded_ += run.bytes;
    encoded_.push_back({run.begin, run.end, decoded_.size()});
  }
  for (const std::string_view bytes : {std::string_view(text_), std::string_view(decoded_)}) {
    for (size_t at = 0; at + kLeastDistinctBytes <= bytes.size(); ++at) openings_[OpeningOf(bytes.substr(at))] = true;
  }
  HideUrlParts();
}

void Redaction::HideUrlParts() {
  for (size_t begin = 0; begin < text_.size();) {
    const size_t end = std::min(text_.find_first_of(kUrlEnds, begin), text_.size());
    const std::string_view word = std::string_view(text_).substr(begin, end - begin);
    const size_t query = word.find('?');
    const bool is_url = word.substr(0, query).find('/') != std::string_view::npos;
    if (query < word.size() - 1 && !word.empty() && (is_url || word.find('=', query) != std::string_view::npos)) {
      Strike(begin + query + 1, end);
    }
    const size_t scheme_end = word.find("://");
    const size_t at = word.substr(0, query).rfind('@');
    if (at != std::string_view::npos && scheme_end < at) Strike(begin + scheme_end + 3, begin + at);
    begin = end + 1;
  }
}

void Redaction::Hide(std::string_view value, std::string_view stand_in) {
  HideWhole(Trim(value), stand_in);
  HideWords(value);
}

void Redaction::HideWhole(std::string_view value, std::string_view stand_in) {
  if (value.size() > text_.size()) return;
  const std::string escaped = Escaped(value);
  // Older runtimes quote twice.
  for (const std::string& form : {std::string(value), ValidUtf8(value), escaped, Escaped(escaped)}) {
    HideMatches(form, stand_in);
  }
}

void Redaction::HideWords(std::string_view value) {
  bool follows_option = false;
  for (size_t begin = 0; begin < value.size();) {
    const auto* const stop = std::ranges::find_if(value.substr(begin), SeparatesWords);
    const std::string_view word(value.begin() + begin, stop);
    const size_t mark = word.empty() ? std::string_view::npos : value.substr(0, begin).find_last_not_of(" \t\"'");
    const bool is_value =
        follows_option || (mark != std::string_view::npos && (value[mark] == '=' || value[mark] == ':'));
    begin += word.size() + 1;
    if (word.empty()) continue;
    // After "sh -c" comes a script.
    follows_option = word.starts_with('-') && word != "-c";
    if (word.size() < kLeastDistinctBytes || IsLongOption(word) || (IsOrdinaryWord(word) && !is_value)) continue;
    HideMatches(word);
    if (word.starts_with('-') && word.size() >= 2 + kLeastDistinctBytes) HideMatches(word.substr(2));  // -pVALUE
    for (size_t at = 0; word.size() > 2 * kPieceBytes && at < word.size(); at += kLeastDistinctBytes) {
      HideMatches(word.substr(std::min(at, word.size() - kPieceBytes), kPieceBytes));
    }
  }
}

// A whole command line in the place of a program is a common mistake, and the runtime quotes it.
void Redaction::HideProgram(const Container& container, const StringMap& variables) {
  const std::vector<std::string>& words = container.command.empty() ? container.args : container.command;
  if (words.empty()) return;
  const auto look_up = [&](std::string_view name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : &found->second;
  };
  const std::string program = ExpandVariables(words[0], look_up, kLongestProgramName).value_or("");
  const size_t space = words[0].find_first_of(" \t\n");
  const std::string shown = space == std::string::npos ? words[0] : words[0].substr(0, space) + " …";
  if (program != shown) HideWhole(program, shown);
}

void Redaction::HideVariables(const Container* container, const StringMap& variables) {
  // Settings such as "1" or "on" are everywhere, so a very short value is hidden only if it may be a Secret's.
  std::set<std::string_view> declared, secret;
  bool imports_secret = false;
  if (container != nullptr) {
    for (const EnvVar& variable : container->env) {
      declared.insert(variable.name);
      const auto* const key = std::get_if<KeyRef>(&variable.value);
      if (key != nullptr && key->object.kind == DataKind::kSecret) secret.insert(variable.name);
    }
    imports_secret = std::ranges::any_of(container->env_from,
                                         [](const EnvFrom& from) { return from.object.kind == DataKind::kSecret; });
    HideProgram(*container, variables);
  }
  for (const auto& [name, value] : variables) {
    const bool is_declared = declared.contains(name);
    if (!is_declared && container != nullptr && container->env_from.empty()) continue;
    const bool may_be_secret = is_declared ? secret.contains(name) : imports_secret;
    if (may_be_secret || Trim(value).size() >= kLeastDistinctBytes) Hide(value, "$(" + name + ")");
  }
}

void Redaction::HideCommand(const std::vector<std::string>& command) {
  for (size_t i = 0; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word.size() >= kLeastDistinctBytes && !IsLongOption(word) && !(i == 0 && IsOrdinaryWord(word))) Hide(word);
  }
}

void Redaction::HideHandler(const Handler& handler) {
  if (const auto* exec = std::get_if<ExecAction>(&handler)) HideCommand(exec->command);
  const auto* const http = std::get_if<HttpGetAction>(&handler);
  if (http == nullptr) return;
  const std::string_view path = http->path;
  const size_t query = std::min(path.find('?'), path.size());
  if (path.size() - query > kLeastDistinctBytes) Hide(path.substr(query + 1));
  if (const size_t at = path.substr(0, query).rfind('@'); at != std::string_view::npos) HideWords(path.substr(0, at));
  for (const auto& [name, value] : http->headers) {
    if (value.size() >= kLeastDistinctBytes) Hide(value);
  }
}

void Redaction::HideAll() { Strike(0, text_.size(), kWithheld); }

void Redaction::Keep(std::string_view phrase) {
  for (size_t at = text_.find(phrase); at != std::string::npos; at = text_.find(phrase, at + phrase.size())) {
    std::ranges::fill(std::span(marks_).subspan(at, phrase.size()), Mark{.length = UINT32_MAX});
  }
}

void Redaction::HideMatches(std::string_view needle, std::string_view stand_in) {
  const bool distinct = needle.size() >= kLeastDistinctBytes;
  if (needle.empty() || (distinct && !openings_[OpeningOf(needle)])) return;
  for (size_t at = text_.find(needle); at != std::string::npos; at = text_.find(needle, at + needle.size())) {
    const size_t end = at + needle.size();
    const bool within_word = (at > 0 && IsLetterOrDigit(text_[at - 1])) || IsLetterOrDigit(text_[end]);
    if (distinct || !within_word) Strike(at, end, stand_in);
  }
  if (distinct) HideEncoded(needle);
}

void Redaction::HideEncoded(std::string_view needle) {
  for (size_t at = decoded_.find(needle); at != std::string::npos;) {
    const Encoded& run = *std::ranges::upper_bound(encoded_, at, {}, &Encoded::decoded_end);
    const bool is_plain =
        std::string_view(text_).substr(run.begin, run.end - run.begin).find(needle) != std::string::npos;
    if (at + needle.size() <= run.decoded_end && !is_plain) Strike(run.begin, run.end);
    at = decoded_.find(needle, run.decoded_end);
  }
}

void Redaction::Strike(size_t begin, size_t end, std::string_view stand_in) {
  if (stand_ins_.back() != stand_in) stand_ins_.emplace_back(stand_in);
  const Mark mark{static_cast<uint32_t>(end - begin), static_cast<uint32_t>(stand_ins_.size() - 1)};
  for (Mark& old : std::span(marks_).subspan(begin, end - begin)) {
    if (mark.length > old.length) old = mark;
  }
}

std::string Redaction::Text() const {
  std::string shown;
  std::string_view last;
  for (size_t at = 0; at < text_.size(); ++at) {
    const std::string& stand_in = stand_ins_[marks_[at].stand_in];
    if (stand_in.empty()) shown += text_[at];
    if (stand_in != last) shown += stand_in;
    last = stand_in;
  }
  return shown;
}

StringMap LiteralVariables(const Container& container) {
  StringMap variables;
  for (const EnvVar& variable : container.env) {
    if (const auto* literal = std::get_if<std::string>(&variable.value)) variables[variable.name] = *literal;
  }
  return variables;
}

}  // namespace podloop
