#include "api/encodings.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/url/pct_string_view.hpp>

#include "base/text.h"

namespace podloop {
namespace {

// Of four bytes, in base64.
constexpr size_t kShortestRun = 6;
constexpr std::string_view kHexLetters = "0123456789abcdefABCDEF";
constexpr std::string_view kBase64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_\n";
constexpr std::string_view kUrlLetters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+-._~!$*/:@'(),";

std::vector<std::string> ReadAsBase64(std::string_view run) {
  std::string joined(run);
  std::erase(joined, '\n');
  std::vector<std::string> readings;
  for (size_t offset = 0; offset < std::min<size_t>(4, joined.size()); ++offset) {
    std::string letters = joined.substr(offset);
    std::ranges::replace(letters, '-', '+');
    std::ranges::replace(letters, '_', '/');
    letters.resize((letters.size() + 3) / 4 * 4, 'A');
    readings.push_back(DecodeBase64(letters).value_or(""));
  }
  return readings;
}

std::vector<std::string> ReadAsHex(std::string_view run) {
  std::vector<std::string> readings(2);
  for (size_t offset = 0; offset < readings.size(); ++offset) {
    boost::algorithm::unhex(run.substr(offset, (run.size() - offset) / 2 * 2), std::back_inserter(readings[offset]));
  }
  return readings;
}

std::vector<std::string> ReadAsEscapes(std::string_view run) {
  const auto escaped = boost::urls::make_pct_string_view(run);
  if (!escaped || run.find_first_of("%+") == std::string_view::npos) return {};
  return {escaped->decode(), escaped->decode({/*space_as_plus=*/true})};
}

}  // namespace

std::vector<EncodedRun> FindEncodedRuns(std::string_view text) {
  std::vector<EncodedRun> runs;
  for (const auto& [letters, read] : {std::pair(kBase64Letters, &ReadAsBase64), std::pair(kHexLetters, &ReadAsHex),
                                      std::pair(kUrlLetters, &ReadAsEscapes)}) {
    for (size_t begin = text.find_first_of(letters); begin != std::string_view::npos;) {
      const size_t end = std::min(text.find_first_not_of(letters, begin), text.size());
      if (end - begin >= kShortestRun) {
        for (std::string& bytes : read(text.substr(begin, end - begin))) runs.push_back({begin, end, std::move(bytes)});
      }
      begin = text.find_first_of(letters, end);
    }
  }
  return runs;
}

}  // namespace podloop
