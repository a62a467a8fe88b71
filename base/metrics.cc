#include "base/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace podloop {

void Histogram::Observe(Duration duration) {
  const double seconds = ToSeconds(duration);
  ++counts_[std::ranges::lower_bound(bounds_, seconds) - bounds_.begin()];
  sum_ += seconds;
}

uint64_t Histogram::count() const { return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}); }

MetricsWriter& MetricsWriter::Begin(std::string_view name, std::string_view type, std::string_view help) {
  family_ = name;
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  return *this;
}

void MetricsWriter::Add(const Histogram& histogram, Labels labels) {
  double total = 0;
  for (size_t i = 0; i < histogram.counts_.size(); ++i) {
    total += static_cast<double>(histogram.counts_[i]);
    Sample("_bucket", labels, i < histogram.bounds_.size() ? fmt::format("{}", histogram.bounds_[i]) : "+Inf", total);
  }
  Sample("_sum", labels, "", histogram.sum_);
  Sample("_count", labels, "", total);
}

void MetricsWriter::Sample(std::string_view suffix, Labels labels, std::string_view bound, double value, WallTime at) {
  text_ += family_;
  text_ += suffix;
  char separator = '{';
  const auto add_label = [&](std::string_view name, std::string_view label) {
    text_ += fmt::format("{}{}=\"", std::exchange(separator, ','), name);
    for (const char c : ValidUtf8(label)) {
      if (c == '\\' || c == '"' || c == '\n') text_ += '\\';
      text_ += c == '\n' ? 'n' : c;
    }
    text_ += '"';
  };
  for (const auto& [name, label] : labels) add_label(name, label);
  if (!bound.empty()) add_label("le", bound);
  text_ += fmt::format("{} {}", separator == ',' ? "}" : "", value);
  if (at != WallTime()) text_ += fmt::format(" {}", at.time_since_epoch() / 1ms);
  text_ += '\n';
}

}  // namespace podloop
