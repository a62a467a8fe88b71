#include "api/expansion.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  const std::string value(100, '$');
  const auto lookup = [&](std::string_view name) { return name.starts_with('A') ? &value : nullptr; };
  const auto expanded = ExpandVariables(input, lookup, 1000);
  Require(!expanded || expanded->size() <= 1000, "the limit holds");

  std::string escaped;
  for (const char c : input) escaped.append(c == '$' ? 2 : 1, c);
  Require(ExpandVariables(escaped, lookup, input.size()) == input, "doubling each $ protects any text");
}
