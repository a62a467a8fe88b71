#include "agent/cluster/client/list_cutter.h"

#include <utility>

namespace podloop {
namespace {

constexpr size_t kMostItemBytes = 16 << 20;
constexpr int kDepthOfItems = 2;  // Inside the list's braces and the array's brackets.

}  // namespace

void ListCutter::Take(std::string_view bytes) {
  for (size_t at = 0; outcome_ && at < bytes.size(); ++at) Take(bytes[at]);
  if (item_.size() + frame_.size() > kMostItemBytes) outcome_ = Error{"an item of the list is larger than 16 MiB"};
}

void ListCutter::Take(char c) {
  std::string& text = in_items_ ? item_ : frame_;
  if (in_string_) {
    text += c;
    in_string_ = escaped_ || c != '"';
    escaped_ = !escaped_ && c == '\\';
    return;
  }
  if (c == ' ' || c == '\n' || c == '\r' || c == '\t') return;
  if (in_items_ && depth_ == kDepthOfItems && c != '{') {
    if (c == ']') {
      in_items_ = false;
      frame_ += c;
      --depth_;
    } else if (c != ',') {
      outcome_ = Error{"an item of the list is not an object"};
    }
    return;
  }
  text += c;
  in_string_ = c == '"';
  if (c == '{' || c == '[') ++depth_;
  if (c == '}' || c == ']') --depth_;
  if (depth_ != kDepthOfItems) return;
  if (in_items_) return EndItem();
  in_items_ = frame_.ends_with(R"(,"items":[)") || frame_.ends_with(R"({"items":[)");
}

void ListCutter::EndItem() {
  const Result<json::value> item = ParseJson(std::exchange(item_, {}));
  if (item) return on_item_(*item);
  outcome_ = Error{"an item of the list is not JSON: " + item.error().message};
}

Result<json::value> ListCutter::Finish() const {
  if (!outcome_) return outcome_.error();
  Result<json::value> frame = ParseJson(frame_);
  if (!frame) return Error{"the API server's answer is not JSON: " + frame.error().message};
  return frame;
}

}  // namespace podloop
