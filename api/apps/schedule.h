#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace podloop {

// A CronJob's schedule, in its time zone.
class Schedule {
 public:
  // An empty `zone` is the machine's.
  static Result<Schedule> Parse(std::string_view text, std::string_view zone);

  // Both give nothing for a schedule that names no real day, such as 30 February.
  std::optional<WallTime> NextAfter(WallTime time) const;
  std::optional<WallTime> LatestUpTo(WallTime time) const;
  // As written, with the zone if it has one.
  const std::string& text() const { return text_; }

 private:
  struct Rules;
  std::string text_;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace podloop
