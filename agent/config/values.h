#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/config/fields.h"
#include "api/document/problem.h"
#include "base/json.h"
#include "base/time.h"

namespace podloop::config {

// The value of each field after the files and flags, with where it was set. A wrong value is noted as a problem at
// that place, and reading goes on, so that one run reports them all.
class Values {
 public:
  struct Place {
    std::string file;  // Or the flag.
    int line = 0;
  };

  // With `merge`, a map's keys are laid over those it already has. `base` is the folder that relative paths start at.
  void Set(const Field& field, const json::value& value, Place place, bool merge, const std::string& base);
  // For a member or an item, such as evictionHard.memory.available or clusterDNS[0].
  void SetPlace(std::string path, Place place) { places_[std::move(path)] = std::move(place); }

  bool IsSet(std::string_view key) const { return values_.contains(key); }
  // The default if it is not set.
  json::value Get(std::string_view key) const;
  static json::value Default(std::string_view key);

  bool Bool(std::string_view key) const { return JsonView(Get(key)).Bool(); }
  std::string Text(std::string_view key) const { return JsonView(Get(key)).String(); }
  std::vector<std::string> List(std::string_view key) const { return JsonView(Get(key)).Strings(); }
  StringMap Map(std::string_view key) const { return JsonView(Get(key)).Map(); }
  Duration Time(std::string_view key, Duration least = 0s, Duration most = Duration::max());
  // 0s for what is off.
  Duration TimeOrOff(std::string_view key) const;
  // For a period that the kubelet takes at any sign, and then polls without a pause.
  Duration Period(std::string_view key);
  int64_t Int64(std::string_view key) const { return JsonView(Get(key)).Int(); }
  int Int(std::string_view key, int least = 0, int most = INT32_MAX);
  std::string Choice(std::string_view key, std::initializer_list<std::string_view> choices);

  // `within` is the path below the field, such as ".memory.available" or "[0]".
  void Reject(std::string_view key, std::string message, std::string_view within = "");
  void Warn(std::string_view key, std::string message, std::string_view within = "");
  // Names a setting in the one warning about what podloop does not act on.
  void Ignore(std::string what) { ignored_.push_back(std::move(what)); }
  void Report(Problem problem) { problems_.push_back(std::move(problem)); }

  const std::vector<std::string>& ignored() const { return ignored_; }
  const std::vector<Problem>& problems() const { return problems_; }

 private:
  std::map<std::string_view, json::value> values_;
  std::map<std::string, Place, std::less<>> places_;
  std::vector<std::string> ignored_;
  std::vector<Problem> problems_;
};

}  // namespace podloop::config
