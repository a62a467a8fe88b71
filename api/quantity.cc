#include "api/quantity.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

using Wide = __int128;

constexpr std::string_view kDecimalSuffixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
constexpr std::string_view kBinarySuffixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr Wide kNanosPerUnit = 1'000'000'000;
constexpr Wide kNanosPerMilli = 1'000'000;
// Kubernetes caps binary quantities at the largest int64.
constexpr Wide kMaxBinaryNanos = INT64_MAX * kNanosPerUnit;
// Anything larger saturates at 1e27, far beyond what Value() can give.
constexpr Wide kMaxNanos = kNanosPerUnit * kNanosPerUnit * kNanosPerUnit * kNanosPerUnit;

struct Scale {
  Quantity::Format format;
  int64_t power_of_ten = 0;
  int power_of_1024 = 0;
};

std::optional<Scale> ParseSuffix(std::string_view suffix) {
  using enum Quantity::Format;
  if (const auto* found = std::ranges::find(kDecimalSuffixes, suffix); found != std::end(kDecimalSuffixes)) {
    return Scale{kDecimal, (found - kDecimalSuffixes - 3) * 3};
  }
  if (const auto* found = std::ranges::find(kBinarySuffixes, suffix); found != std::end(kBinarySuffixes)) {
    return Scale{kBinary, 0, static_cast<int>(found - kBinarySuffixes)};
  }
  if (suffix.front() != 'e' && suffix.front() != 'E') return std::nullopt;
  suffix.remove_prefix(suffix.substr(1).starts_with('+') && !suffix.substr(1).starts_with("+-") ? 2 : 1);
  const std::optional<int32_t> exponent = ParseNumber<int32_t>(suffix);
  return exponent ? std::optional(Scale{kExponent, *exponent}) : std::nullopt;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// In decimal, so that a fraction of any length stays exact.
void MultiplyBy1024(std::string& digits) {
  int carry = 0;
  for (size_t i = digits.size(); i-- > 0; carry /= 10) {
    carry += (digits[i] - '0') * 1024;
    digits[i] = static_cast<char>('0' + carry % 10);
  }
  digits.insert(0, std::to_string(carry));
}

// digits x 10^shift, rounded up and at most `limit`.
Wide ShiftDigits(std::string_view digits, int64_t shift, Wide limit) {
  const size_t kept = std::clamp<int64_t>(std::ssize(digits) + shift, 0, std::ssize(digits));
  Wide value = 0;
  for (const char digit : digits.substr(0, kept)) value = std::min(value * 10 + (digit - '0'), limit);
  for (; shift > 0 && value != 0 && value < limit; --shift) value *= 10;
  if (digits.find_first_not_of('0', kept) != std::string_view::npos) ++value;
  return std::min(value, limit);
}

Wide DivideAwayFromZero(Wide nanos, Wide unit) { return (nanos + (nanos < 0 ? 1 - unit : unit - 1)) / unit; }

int64_t Saturate(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX)); }

}  // namespace

Result<Quantity> Quantity::Parse(std::string_view text) {
  const Error malformed{"must be a quantity such as 250m, 2, 64Mi or 1G", Code::kInvalid};
  if (text.empty()) return malformed;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::string digits(TakeDigits(text));
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = TakeDigits(text);
  }
  // As in Kubernetes, a suffix without digits is zero.
  digits += fraction;
  const std::optional<Scale> scale = ParseSuffix(text);
  if (!scale) return malformed;
  for (int i = 0; i < scale->power_of_1024; ++i) MultiplyBy1024(digits);
  const Wide nanos = ShiftDigits(digits, scale->power_of_ten + 9 - std::ssize(fraction),
                                 scale->format == Format::kBinary ? kMaxBinaryNanos : kMaxNanos);
  return Quantity(negative ? -nanos : nanos, scale->format);
}

int64_t Quantity::Value() const { return Saturate(DivideAwayFromZero(nanos_, kNanosPerUnit)); }
int64_t Quantity::MilliValue() const { return Saturate(DivideAwayFromZero(nanos_, kNanosPerMilli)); }

Quantity Quantity::RoundedUpToMilli() const {
  return {DivideAwayFromZero(nanos_, kNanosPerMilli) * kNanosPerMilli, format_};
}

std::string Quantity::String() const {
  if (nanos_ == 0) return "0";
  size_t step = 0;
  Wide amount = nanos_ / kNanosPerUnit;
  if (format_ == Format::kBinary && nanos_ % kNanosPerUnit == 0 && (amount >= 1024 || amount <= -1024)) {
    for (; amount % 1024 == 0 && step + 1 < std::size(kBinarySuffixes); ++step) amount /= 1024;
    return fmt::format("{}{}", amount, kBinarySuffixes[step]);
  }
  const bool exponent = format_ == Format::kExponent;
  for (amount = nanos_; amount % 1000 == 0 && (exponent || step + 1 < std::size(kDecimalSuffixes)); ++step) {
    amount /= 1000;
  }
  const int power = static_cast<int>(step) * 3 - 9;
  if (exponent && power != 0) return fmt::format("{}e{}", amount, power);
  return fmt::format("{}{}", amount, kDecimalSuffixes[step]);
}

Quantity& Quantity::operator+=(const Quantity& other) {
  if (nanos_ == 0) format_ = other.format_;
  nanos_ = std::clamp(nanos_ + other.nanos_, -kMaxNanos, kMaxNanos);
  return *this;
}

Quantity& Quantity::operator-=(const Quantity& other) { return *this += Quantity(-other.nanos_, other.format_); }

}  // namespace podloop
