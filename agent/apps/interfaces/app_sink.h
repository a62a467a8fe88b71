#pragma once

#include <set>

#include "api/apps/read_app.h"

namespace podloop {

// Where the apps' folder is reported. Until an app is put anew or left out of a listing, it goes on as it is.
class AppSink {
 public:
  virtual ~AppSink() = default;

  // What the app's folder holds, once nothing writes to it. A folder that cannot be read has that as its error.
  virtual void Put(const std::string& name, AppReading reading) = 0;
  // Every app that has a folder or may be about to have it again, after Put for those that could be read. The others
  // are deleted, so it is called only when that is sure.
  virtual void Listed(const std::set<std::string>& names) = 0;
  // Why the folder as a whole cannot be read; empty if it can.
  virtual void SetProblem(std::string problem) = 0;
};

}  // namespace podloop
