#include "base/text.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  Require(DecodeBase64(EncodeBase64(input)) == input, "decoding undoes encoding");
  const std::optional<std::string> bytes = DecodeBase64(input);
  Require(!bytes || bytes->size() <= input.size() / 4 * 3, "four letters hold at most three bytes");
}
