#pragma once

#include "base/json.h"

namespace podloop {

// The defaults that depend on other fields, for a conformed object of any kind that an app reads.
void ApplyObjectDefaults(json::value& object);
// What a valid object is kept as: without the metadata that has no effect, and with one spelling for a Secret's data.
json::value StoredFormOf(json::value object);

}  // namespace podloop
