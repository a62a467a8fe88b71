#include "agent/ctl/views/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace podloop::ctl {
namespace {

// Beyond this many pairs of lines, the differing middle is shown as replaced whole.
constexpr size_t kDiffCells = 16'000'000;

// JSON's spelling, which is also YAML's. DEL and the C1 controls are valid in JSON, but not safe on a terminal.
std::string Scalar(const json::value& value) {
  if (value.is_double()) return fmt::format("{}", value.get_double());
  const std::string text = json::serialize(value);
  std::string safe;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool c1 = text[at] == '\xC2' && at + 1 < text.size() && static_cast<unsigned char>(text[at + 1]) < 0xA0;
    if (c1) ++at;
    safe +=
        c1 || text[at] == '\x7F' ? fmt::format("\\u{:04x}", static_cast<unsigned char>(text[at])) : text.substr(at, 1);
  }
  return safe;
}

bool HasChildren(const json::value& value) {
  return !JsonView(value).Items().empty() || !JsonView(value).Members().empty();
}

void AppendJson(std::string& out, const json::value& value, size_t indent) {
  if (!HasChildren(value)) {
    out += Scalar(value);
    return;
  }
  const char* separator = value.is_array() ? "[\n" : "{\n";
  const auto append = [&](const std::string& key, const json::value& child) {
    out += std::exchange(separator, ",\n") + std::string(indent + 2, ' ') + key;
    AppendJson(out, child, indent + 2);
  };
  for (const json::value& item : JsonView(value).Items()) append("", item);
  for (const auto& [key, member] : JsonView(value).Members()) append(Scalar(json::string(key)) + ": ", member);
  out += '\n' + std::string(indent, ' ') + (value.is_array() ? ']' : '}');
}

// Errs on the side of quotes.
bool CanStandBare(std::string_view text) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"y", "n", "yes", "no", "on", "off", "true", "false", "null"});
  const auto harmless = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view(" ./_-:@=,()").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !text.empty() && (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '/') &&
         std::ranges::all_of(text, harmless) && !text.ends_with(':') && !text.ends_with(' ') &&
         text.find(": ") == std::string_view::npos && std::ranges::count(kWords, Lower(text)) == 0;
}

std::string YamlScalar(const json::value& value) {
  return CanStandBare(JsonView(value).Text()) ? JsonView(value).String() : Scalar(value);
}

// The first line goes where `out` ends.
void AppendYaml(std::string& out, const json::value& value, size_t indent) {
  if (!HasChildren(value)) {
    out += YamlScalar(value) + '\n';
    return;
  }
  size_t margin = 0;
  for (const json::value& item : JsonView(value).Items()) {
    out += std::string(std::exchange(margin, indent), ' ') + "- ";
    AppendYaml(out, item, indent + 2);
  }
  for (const auto& [key, member] : JsonView(value).Members()) {
    const size_t inner = member.is_array() ? indent : indent + 2;
    out += std::string(std::exchange(margin, indent), ' ') + YamlScalar(json::string(key)) + ':';
    out += HasChildren(member) ? '\n' + std::string(inner, ' ') : " ";
    AppendYaml(out, member, inner);
  }
}

using Lines = std::vector<std::string_view>;

// Every line, marked, by longest common subsequence.
std::vector<std::string> MarkLines(const Lines& a, const Lines& b) {
  const size_t head = std::ranges::mismatch(a, b).in1 - a.begin();
  size_t tail = 0;
  while (head + tail < std::min(a.size(), b.size()) && a[a.size() - 1 - tail] == b[b.size() - 1 - tail]) ++tail;
  const size_t rows = a.size() - head - tail;
  const size_t columns = b.size() - head - tail;
  const bool align = rows * columns <= kDiffCells;
  std::vector<uint16_t> common(align ? (rows + 1) * (columns + 1) : 0);
  const auto at = [&](size_t i, size_t j) -> uint16_t& { return common[i * (columns + 1) + j]; };
  for (size_t i = rows; align && i-- > 0;) {
    for (size_t j = columns; j-- > 0;) {
      at(i, j) = a[head + i] == b[head + j] ? static_cast<uint16_t>(at(i + 1, j + 1) + 1)
                                            : std::max(at(i + 1, j), at(i, j + 1));
    }
  }

  std::vector<std::string> marked;
  const auto mark = [&](char sign, std::string_view line) { marked.push_back(sign + std::string(line)); };
  for (size_t i = 0; i < head; ++i) mark(' ', a[i]);
  for (size_t i = 0, j = 0; i < rows || j < columns;) {
    if (i < rows && j < columns && a[head + i] == b[head + j]) {
      mark(' ', a[head + i++]);
      ++j;
    } else if (i < rows && (j == columns || !align || at(i + 1, j) >= at(i, j + 1))) {
      mark('-', a[head + i++]);
    } else {
      mark('+', b[head + j++]);
    }
  }
  for (size_t i = a.size() - tail; i < a.size(); ++i) mark(' ', a[i]);
  return marked;
}

Lines LinesOf(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  return Split(text, '\n');
}

}  // namespace

std::string ToPrettyJson(const json::value& value) {
  std::string out;
  AppendJson(out, value, 0);
  return out + '\n';
}

std::string ToYaml(const json::value& value) {
  std::string out;
  AppendYaml(out, value, 0);
  return out;
}

std::vector<std::string> DiffLines(std::string_view before, std::string_view after, size_t context) {
  const std::vector<std::string> marked = MarkLines(LinesOf(before), LinesOf(after));
  std::vector<std::string> shown;
  size_t next = 0;  // The first line that is not shown yet.
  for (size_t at = 0; at < marked.size(); ++at) {
    if (marked[at][0] == ' ') continue;
    if (at > next + context) {
      if (!shown.empty()) shown.emplace_back("...");
      next = at - context;
    }
    for (; next <= at + context && next < marked.size(); ++next) shown.push_back(marked[next]);
  }
  return shown;
}

}  // namespace podloop::ctl
