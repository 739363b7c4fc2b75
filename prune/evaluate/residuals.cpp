#include "prune/evaluate/residuals.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace prune {
namespace {

double total(const std::vector<double>& terms) { return std::reduce(terms.begin(), terms.end()); }

}  // namespace

void Residuals::add(const Compared& image) {
  sums_.resize(image.wanted.size());
  squares_.resize(image.wanted.size());
  channel_errors_.resize(image.shape.c);
  double& error = errors_.emplace_back();
  double& size = sizes_.emplace_back();
  for (int64_t c = 0, i = 0; c < image.shape.c; ++c) {
    double own = 0;
    for (; i < (c + 1) * image.shape.area(); ++i) {
      const double value = image.wanted[i];
      own += (value - image.given[i]) * (value - image.given[i]);
      size += value * value;
      sums_[i] += value;
      squares_[i] += value * value;
      peak_ = std::max(peak_, std::abs(value));
    }
    channel_errors_[c] += own;
    error += own;
  }
}

double Residuals::relative_error() const {
  return total(errors_) / (total(sizes_) > 0 ? total(sizes_) : 1);
}

double Residuals::relative_error_margin() const {
  const double ratio = relative_error();
  double spread = 0;  // Of a ratio of sums: Σ(e - r s)².
  for (size_t i = 0; i < errors_.size(); ++i) spread += std::pow(errors_[i] - ratio * sizes_[i], 2);
  return kZ95 * std::sqrt(spread) / (total(sizes_) > 0 ? total(sizes_) : 1);
}

std::optional<Estimate> Residuals::variance_explained() const {
  constexpr size_t kFewestImages = 4;
  // A channel that never varies may still be off by about a hundredth of its size.
  constexpr double kLeastVariation = 5e-4;
  if (errors_.size() < kFewestImages) return std::nullopt;
  const auto images = static_cast<double>(errors_.size());
  const size_t area = sums_.size() / channel_errors_.size();
  double unexplained = 0;
  double channels = 0;
  for (size_t c = 0; c < channel_errors_.size(); ++c) {
    double size = 0;
    double variation = 0;
    for (size_t i = c * area; i < (c + 1) * area; ++i) {
      size += squares_[i];
      variation += squares_[i] - sums_[i] * sums_[i] / images;
    }
    if (size == 0) continue;
    unexplained += std::min(channel_errors_[c] / std::max(variation, kLeastVariation * size), 1.0);
    ++channels;
  }
  unexplained /= std::max(channels, 1.0);
  // It is about as uncertain as the whole error is.
  const double margin =
      unexplained > 0 ? unexplained * relative_error_margin() / relative_error() : 0;
  return Estimate{"explained variance", 100 * (1 - unexplained),
                  100 * std::max(1 - unexplained - margin, 0.0),
                  100 * std::min(1 - unexplained + margin, 1.0)};
}

void Residuals::report(Quality& quality) const {
  if (empty()) return;
  quality.output_error = relative_error();
  if (const double error = total(errors_); error > 0)
    quality.psnr =
        10 * std::log10(peak_ * peak_ * static_cast<double>(errors_.size() * sums_.size()) / error);
}

void Residuals::judge(Quality& quality) const {
  constexpr double kLeastExplained = 80;
  const std::optional<Estimate> explained = variance_explained();
  if (!explained) return;
  quality.variance_explained = explained->value;
  if (explained->value < kLeastExplained && quality.damage.empty())
    quality.damage =
        fmt::format("its values follow only {:.0f}% of how the original's vary between images",
                    explained->value);
}

}  // namespace prune
