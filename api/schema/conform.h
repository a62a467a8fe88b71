#pragma once

#include "api/schema/findings.h"
#include "api/schema/schema.h"

namespace podloop {

// A copy of `object` as the API server would store it: in the schema's order, with its defaults and canonical
// quantities, without unknown fields, nulls and zeros that mean "not set". Reports each field that breaks its own
// rules.
json::object Conform(const Cursor& object, schema::Fields fields);

// The field must have a default.
json::value DefaultOf(const schema::Field& field);

}  // namespace podloop
