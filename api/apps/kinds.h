#pragma once

// What becomes of each kind of object in an app.

#include <string>

#include "api/schema/schema.h"

namespace podloop {

struct KindVerdict {
  enum class Treatment {
    kRead,
    kList,
    kAccepted,  // Nothing is lost by leaving it out.
    kNoEffect,
    kBadKind,
    kBadVersion,
  };
  Treatment treatment = Treatment::kRead;
  schema::Fields fields{};  // For kRead.
  std::string advice{};     // For the last three.
};

KindVerdict JudgeKind(std::string_view api_version, std::string_view kind);

inline constexpr std::string_view kOutsideHostAdvice =
    "to reach a host outside the app, use its own name, or give the pods hostAliases";

}  // namespace podloop
