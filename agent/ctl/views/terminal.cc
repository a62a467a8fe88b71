#include "agent/ctl/views/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"

namespace podloop::ctl {
namespace {

constexpr size_t kColumnGap = 3;
constexpr size_t kNarrowest = 20;

bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }
size_t WidthOf(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// The bytes of the first `width` characters.
size_t BytesOf(std::string_view text, size_t width) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (StartsCharacter(text[at]) && width-- == 0) return at;
  }
  return text.size();
}

// Breaks at spaces only, so that a path or an id can be copied whole.
std::vector<std::string_view> Wrap(std::string_view text, size_t width) {
  std::vector<std::string_view> lines;
  while (width > 0 && WidthOf(text) > width) {
    size_t space = text.rfind(' ', BytesOf(text, width));
    if (space == std::string_view::npos) space = text.find(' ');
    if (space == std::string_view::npos) break;
    lines.push_back(text.substr(0, space));
    text.remove_prefix(space + 1);
  }
  lines.push_back(text);
  return lines;
}

size_t RoomBeside(const Terminal& terminal, size_t margin) {
  return terminal.width == 0 ? 0 : std::max(terminal.width, margin + kNarrowest) - margin;
}

}  // namespace

Ink InkOf(std::string_view tone) {
  return tone == "good" ? Ink::kGreen : tone == "bad" ? Ink::kRed : tone == "busy" ? Ink::kYellow : Ink::kDim;
}

Terminal Terminal::Of(std::FILE* file) {
  if (isatty(fileno(file)) == 0) return {};
  winsize size{};
  ioctl(fileno(file), TIOCGWINSZ, &size);
  const char* no_colour = std::getenv("NO_COLOR");
  const char* term = std::getenv("TERM");
  const bool plain =
      (no_colour != nullptr && *no_colour != '\0') || (term != nullptr && std::string_view(term) == "dumb");
  return {.colour = !plain, .width = size.ws_col > 0 ? size.ws_col : 80U};
}

std::string Terminal::Paint(Ink ink, std::string_view text) const {
  constexpr std::array kCodes{0, 1, 2, 31, 32, 33, 36};
  if (!colour || ink == Ink::kPlain || text.empty()) return Printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(ink)], Printable(text));
}

std::string Terminal::Paragraph(Ink ink, std::string_view label, size_t margin, std::string_view text) const {
  std::string out = Paint(ink, label) + std::string(margin - std::min(margin, WidthOf(label)), ' ');
  bool first = true;
  bool in_command = false;
  for (const std::string_view whole : Split(text, '\n')) {
    for (const std::string_view line : Wrap(whole, RoomBeside(*this, margin))) {
      if (!std::exchange(first, false)) out += '\n' + std::string(margin, ' ');
      const std::vector<std::string_view> pieces = Split(line, '`');
      for (size_t at = 0; at < pieces.size(); ++at) {
        if (at > 0) in_command = !in_command;
        if (at > 0) out += Paint(Ink::kDim, "`");
        out += Paint(in_command ? Ink::kCyan : Ink::kPlain, pieces[at]);
      }
    }
  }
  return out + '\n';
}

Table::Table(const Terminal& terminal, const std::vector<std::string>& headings, size_t indent)
    : terminal_(terminal), indent_(indent) {
  std::vector<Cell> row;
  row.reserve(headings.size());
  for (const std::string& heading : headings) row.push_back({heading, Ink::kBold});
  if (!row.empty()) Add(std::move(row));
}

void Table::Add(std::vector<Cell> row) {
  for (size_t column = 0; column < row.size(); ++column) Widen(column, WidthOf(Printable(row[column].text)));
  while (!row.empty() && row.back().text.empty()) row.pop_back();
  rows_.push_back(std::move(row));
}

void Table::Widen(size_t column, size_t width) {
  widths_.resize(std::max(widths_.size(), column + 1));
  widths_[column] = std::max(widths_[column], width);
}

std::string Table::LastCell(const Cell& cell, size_t at) const {
  const std::string text = Printable(cell.text);
  const size_t room = RoomBeside(terminal_, at);
  if (room == 0 || WidthOf(text) <= room) return terminal_.Paint(cell.ink, text);
  if (cell.may_cut) return terminal_.Paint(cell.ink, text.substr(0, BytesOf(text, room - 1)) + "…");
  std::vector<std::string> lines;
  for (const std::string_view line : Wrap(text, room)) lines.push_back(terminal_.Paint(cell.ink, line));
  return Join(lines, '\n' + std::string(at, ' '));
}

std::string Table::Take() {
  std::string out;
  for (const std::vector<Cell>& row : std::exchange(rows_, {})) {
    size_t at = indent_;
    out.append(indent_, ' ');
    for (size_t column = 0; column < row.size(); ++column) {
      const Cell& cell = row[column];
      if (column + 1 == widths_.size()) {
        out += LastCell(cell, at);
        break;
      }
      const size_t dim_from = std::min(cell.dim_from, cell.text.size());
      out += terminal_.Paint(cell.ink, cell.text.substr(0, dim_from)) +
             terminal_.Paint(Ink::kDim, cell.text.substr(dim_from));
      if (column + 1 < row.size()) out.append(widths_[column] + kColumnGap - WidthOf(Printable(cell.text)), ' ');
      at += widths_[column] + kColumnGap;
    }
    out += '\n';
  }
  return out;
}

void Print(std::string_view text, std::FILE* to) {
  std::fwrite(std::to_address(text.begin()), 1, text.size(), to);
  // The loop ignores SIGPIPE, so a watch would outlive its reader.
  if (std::fflush(to) != 0 || std::ferror(to) != 0) std::_Exit(1);
}

}  // namespace podloop::ctl
