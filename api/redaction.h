#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/container.h"
#include "base/json.h"

namespace podloop {

// Text from a runtime or a container on its way to being shown, with what must not be shown struck out. A URL's query
// and user are struck out from the start. The order of the calls does not matter: the longest match wins.
class Redaction {
 public:
  static constexpr std::string_view kWithheld = "<withheld>";

  explicit Redaction(std::string text);

  // Hides `value` raw, encoded and as Go quotes it, and its words and lines where they stand alone. A value of under
  // four bytes would match all over any text, so it is hidden only as a whole word.
  void Hide(std::string_view value, std::string_view stand_in = kHidden);
  // Each value becomes $(NAME). `variables` are what the container got; `container` is null if its spec is not known.
  void HideVariables(const Container* container, const StringMap& variables);
  // All but ordinary words, such as a program's bare name or the prose of a script's own message.
  void HideCommand(const std::vector<std::string>& command);
  // A probe's or hook's command, or its query, credentials and header values.
  void HideHandler(const Handler& handler);
  // For when the values cannot be learnt.
  void HideAll();
  // Shows `phrase` whatever else matches it.
  void Keep(std::string_view phrase);

  bool empty() const { return text_.empty(); }
  std::string Text() const;

 private:
  static constexpr std::string_view kHidden = "<hidden>";
  // The match that covers one byte.
  struct Mark {
    uint32_t length = 0;
    uint32_t stand_in = 0;  // An index of stand_ins_, whose first entry stands for the byte itself.
  };

  // A stretch of the text, and where its meaning ends in `decoded_`.
  struct Encoded {
    size_t begin;
    size_t end;
    size_t decoded_end;
  };

  void HideUrlParts();
  void HideWhole(std::string_view value, std::string_view stand_in);
  void HideProgram(const Container& container, const StringMap& variables);
  void HideWords(std::string_view value);
  void HideMatches(std::string_view needle, std::string_view stand_in = kHidden);
  void HideEncoded(std::string_view needle);
  void Strike(size_t begin, size_t end, std::string_view stand_in = kHidden);

  std::string text_;
  std::string decoded_;
  std::vector<Encoded> encoded_;
  std::vector<Mark> marks_;
  std::vector<std::string> stand_ins_{""};
  std::vector<bool> openings_;  // By hash, the runs of four bytes in either text. It spares most searches.
};

// The `env` entries that are written out in the manifest, unexpanded.
StringMap LiteralVariables(const Container& container);

}  // namespace podloop
