#pragma once

// The defaults that depend on other fields; the constant ones are in the schema.

#include "base/json.h"

namespace podloop {

// Takes a conformed Pod.
void ApplyPodDefaults(json::value& pod);
// Takes out of a defaulted spec every value that defaulting would put back.
void StripSpecDefaults(json::object& spec);

inline constexpr std::string_view kAppArmorAnnotation = "container.apparmor.security.beta.kubernetes.io/";
// The seccompProfile or appArmorProfile that an annotation's value stands for; null if there is none.
json::value ProfileOfAnnotation(std::string_view value);

}  // namespace podloop
