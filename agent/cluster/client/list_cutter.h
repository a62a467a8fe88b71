#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace podloop {

// Hands out a list's items as its bytes arrive, so that a long list is never held whole.
class ListCutter {
 public:
  explicit ListCutter(std::function<void(JsonView)> on_item) : on_item_(std::move(on_item)) {}

  void Take(std::string_view bytes);
  // The list, without its items. Fails if it was cut short, or any part of it is not JSON.
  Result<json::value> Finish() const;

 private:
  void Take(char c);
  void EndItem();

  std::function<void(JsonView)> on_item_;
  std::string frame_;  // All but the items.
  std::string item_;
  int depth_ = 0;
  bool in_items_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
  Status outcome_;
};

}  // namespace podloop
