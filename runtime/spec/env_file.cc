#include "runtime/spec/env_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

class EnvFileReader {
 public:
  explicit EnvFileReader(std::string_view text) : text_(text), rest_(text) {}

  Result<std::string> Find(std::string_view key) {
    while (SkipToEntry()) {
      const std::string_view name = rest_.substr(0, rest_.find_first_of("=\n"));
      if (!rest_.substr(name.size()).starts_with('=') || name.empty()) return Fault("is not of the form NAME='value'");
      if (Trim(name) != name) return Fault("has a blank before '='");
      rest_.remove_prefix(name.size() + 1);
      Result<std::string> value = TakeValue();
      if (!value || name == key) return value;
    }
    return std::string();
  }

 private:
  // False at the end of the text.
  bool SkipToEntry() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
      if (!rest_.starts_with('#')) return !rest_.empty();
      TakeLine();
    }
  }

  std::string_view TakeLine() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(line.size());
    return line;
  }

  Result<std::string> TakeValue() {
    // As in a shell, a blank after '=' ends an empty value.
    if (rest_.find_first_not_of(" \t\r\n") != 0) {
      TakeLine();
      return std::string();
    }
    // The kubelet 1.34 knows no quotes, and takes the rest of the line. Later ones insist on them.
    if (!rest_.starts_with('\'')) return std::string(Trim(TakeLine()));
    const size_t end = rest_.find('\'', 1);
    if (end == std::string_view::npos) return Fault("has a quote that is never closed");
    std::string value(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    const std::string_view after = Trim(TakeLine());
    if (!after.empty() && !after.starts_with('#')) return Fault("has text after its closing quote");
    return value;
  }

  Error Fault(std::string_view what) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n');
    return {fmt::format("line {} {}", line, what), Code::kInvalid};
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Result<std::string> FindInEnvFile(std::string_view text, std::string_view key) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return EnvFileReader(text).Find(key);
}

}  // namespace podloop
