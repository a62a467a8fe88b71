#include "api/schema/content_hash.h"

#include <fmt/format.h>

namespace podloop {
namespace {

// Frozen: it feeds every static pod's UID. Keys are sorted and texts have their length in front.
void AppendCanonical(JsonView value, std::string& out) {
  if (value.Value().is_object()) {
    std::map<std::string_view, JsonView> sorted;
    for (const auto& member : value.Members()) sorted.emplace(member.key(), member.value());
    out += '{';
    for (const auto& [key, member] : sorted) {
      out += fmt::format("{}:{}", key.size(), key);
      AppendCanonical(member, out);
    }
    out += '}';
  } else if (value.Value().is_array()) {
    out += '[';
    for (const JsonView item : value.Items()) AppendCanonical(item, out);
    out += ']';
  } else if (value.Value().is_string()) {
    out += fmt::format("{}:{}", value.Text().size(), value.Text());
  } else {
    out += value.Value().is_bool() ? (value.Bool() ? "t" : "f") : fmt::format("i{};", value.Int());
  }
}

std::string Fnv128(std::string_view bytes) {
  using Hash = unsigned __int128;
  Hash hash = (Hash{0x6c62272e07bb0142} << 64) | 0x62b821756295c58d;
  for (const char c : bytes) hash = (hash ^ static_cast<uint8_t>(c)) * ((Hash{1} << 88) | 0x13b);
  return fmt::format("{:032x}", hash);
}

}  // namespace

std::string ContentHash(JsonView value) {
  std::string canonical;
  AppendCanonical(value, canonical);
  return Fnv128(canonical);
}

}  // namespace podloop
