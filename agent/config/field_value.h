#pragma once

// A field's value as JSON, from a file's value or a flag's text. An error says what would work.

#include "agent/config/fields.h"
#include "base/json.h"

namespace podloop::config {

// The value in its one spelling. Null stands for the default, which is what 0s and "" ask for.
Result<json::value> Normalize(Type type, const json::value& value);
// Not yet normalized.
Result<json::value> ParseFlag(Type type, std::string_view text);

}  // namespace podloop::config
