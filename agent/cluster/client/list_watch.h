#pragma once

#include <functional>
#include <string>

#include "agent/cluster/client/api_server.h"

namespace podloop {

struct Selection {
  std::string path;  // Of the collection.
  std::string field_selector;
  // A page is parsed whole, so this sets the peak of memory. With 0 there is one answer, which is read item by item.
  int page_size = 50;
};

// Keeps a copy of a selection. The views last only for the call.
class WatchHandler {
 public:
  virtual ~WatchHandler() = default;

  // A list that fails half way is begun again and never ended.
  virtual void BeginList() = 0;
  virtual void Listed(JsonView object) = 0;
  virtual void EndList() = 0;
  virtual void Changed(JsonView object) = 0;
  virtual void Deleted(JsonView object) = 0;
  virtual void Failed(const Error& /*error*/) {}
};

// For a selection of at most one object. `on_object` gets an empty view when the object is known to be absent.
class SingleObject final : public WatchHandler {
 public:
  explicit SingleObject(std::function<void(JsonView)> on_object, std::function<void(const Error&)> on_error = {})
      : on_object_(std::move(on_object)), on_error_(std::move(on_error)) {}

  void BeginList() override { found_ = false; }
  void Listed(JsonView object) override {
    found_ = true;
    on_object_(object);
  }
  void EndList() override {
    if (!found_) on_object_({});
  }
  void Changed(JsonView object) override { on_object_(object); }
  void Deleted(JsonView /*object*/) override { on_object_({}); }
  void Failed(const Error& error) override {
    if (on_error_) on_error_(error);
  }

 private:
  std::function<void(JsonView)> on_object_;
  std::function<void(const Error&)> on_error_;
  bool found_ = false;
};

// For telling which of two copies of one object is newer. 0 if the server's versions are not numbers.
uint64_t VersionOf(JsonView object);

// Tries until the whole selection has been read, and returns its resource version.
Task<std::string> ListUntilHeard(ApiServer& api, Selection selection, WatchHandler& handler);
// Never ends.
Task<> ListAndWatch(ApiServer& api, Selection selection, WatchHandler& handler);

}  // namespace podloop
