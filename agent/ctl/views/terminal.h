#pragma once

// Everything here escapes control characters, so no text of a pod's can steer the terminal.

#include <cstdio>
#include <string>
#include <vector>

namespace podloop::ctl {

enum class Ink { kPlain, kBold, kDim, kRed, kGreen, kYellow, kCyan };
// For a finding's tone.
Ink InkOf(std::string_view tone);

struct Terminal {
  bool colour = false;
  size_t width = 0;  // 0 if it is not a terminal: nothing is wrapped or cut.

  static Terminal Of(std::FILE* file);
  std::string Paint(Ink ink, std::string_view text) const;
  // `label` in a margin of `margin` columns, and beside it `text`, wrapped, with `commands` picked out.
  std::string Paragraph(Ink ink, std::string_view label, size_t margin, std::string_view text) const;
};

struct Cell {
  std::string text;
  Ink ink = Ink::kPlain;
  size_t dim_from = std::string::npos;
  bool may_cut = false;
};

// Columns as wide as their widest cell. The last is wrapped or cut to fit the terminal.
class Table {
 public:
  Table(const Terminal& terminal, const std::vector<std::string>& headings, size_t indent = 0);

  void Add(std::vector<Cell> row);
  // The rows not yet taken. Columns never grow narrower, so the rows of a watch stay in line.
  std::string Take();
  void Widen(size_t column, size_t width);

 private:
  std::string LastCell(const Cell& cell, size_t at) const;

  Terminal terminal_;
  size_t indent_;
  std::vector<size_t> widths_;
  std::vector<std::vector<Cell>> rows_;
};

// At once, so that a pipe sees each line of a watch.
void Print(std::string_view text, std::FILE* to = stdout);

}  // namespace podloop::ctl
