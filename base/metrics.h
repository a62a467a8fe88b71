#pragma once

// Metrics are pulled: each part keeps plain numbers and writes them on request, so a pod's series end with the pod.

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace podloop {

class Histogram {
 public:
  static constexpr double kDefaultBounds[] = {.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10};

  // `bounds` are seconds, ascending, and outlive the histogram.
  explicit Histogram(std::span<const double> bounds = kDefaultBounds) : bounds_(bounds), counts_(bounds.size() + 1) {}
  void Observe(Duration duration);
  uint64_t count() const;

 private:
  friend class MetricsWriter;
  std::span<const double> bounds_;
  std::vector<uint64_t> counts_;
  double sum_ = 0;
};

// The Prometheus text format. Begin a family, then add all its samples.
class MetricsWriter {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  MetricsWriter& Counter(std::string_view name, std::string_view help) { return Begin(name, "counter", help); }
  MetricsWriter& Gauge(std::string_view name, std::string_view help) { return Begin(name, "gauge", help); }
  MetricsWriter& Histograms(std::string_view name, std::string_view help) { return Begin(name, "histogram", help); }

  // A sample carries a time only if `at` is set.
  template <class Number>
  void Add(Number value, Labels labels = {}, WallTime at = {}) {
    Sample("", labels, "", static_cast<double>(value), at);
  }
  void Add(const Histogram& histogram, Labels labels = {});

  std::string Take() { return std::move(text_); }

 private:
  MetricsWriter& Begin(std::string_view name, std::string_view type, std::string_view help);
  void Sample(std::string_view suffix, Labels labels, std::string_view bound, double value, WallTime at = {});

  std::string family_;
  std::string text_;
};

}  // namespace podloop
