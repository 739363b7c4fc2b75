#include <algorithm>
#include <cmath>

#include "prune/evaluate/output_kind.h"

namespace prune {
namespace {

class SquaredError final : public Tally {
 public:
  void add(const Tested& image) override {
    if (!image.wanted.empty()) add(Compared{image.wanted, image.given, image.shape});
  }

  void add(const Compared& batch) {
    for (size_t slot = 0; slot < batch.images(); ++slot) {
      const Compared image = batch.image(slot);
      images_.emplace_back(-error_, -size_);
      for (size_t i = 0; i < image.wanted.size(); ++i) {
        const double value = image.wanted[i];
        error_ += (value - image.given[i]) * (value - image.given[i]);
        size_ += value * value;
        peak_ = std::max(peak_, std::abs(value));
      }
      images_.back().first += error_;
      images_.back().second += size_;
    }
    count_ += static_cast<double>(batch.wanted.size());
  }

  /// PSNR is against the largest wanted value.
  void report(Quality& quality) const override {
    if (images_.empty()) return;
    quality.output_error = relative();
    quality.divergence += relative();
    double spread = 0;  // Of a ratio of sums: Σ(e - r s)².
    for (const auto& [error, size] : images_) spread += std::pow(error - relative() * size, 2);
    quality.output_error_margin = kZ95 * std::sqrt(spread) / divisor();
    if (error_ > 0) quality.psnr = 10 * std::log10(peak_ * peak_ * count_ / error_);
  }

  double divisor() const { return size_ > 0 ? size_ : 1; }
  double relative() const { return error_ / divisor(); }

 private:
  std::vector<std::pair<double, double>> images_;  ///< Each one's error and size.
  double error_ = 0;
  double size_ = 0;
  double peak_ = 0;
  double count_ = 0;
};

/// Any output at all. It is compared by ‖given - wanted‖² / ‖wanted‖².
class Values final : public OutputKind {
 public:
  std::string name() const override { return "values"; }

  double divergence(const Compared& images, double, int outputs) const override {
    SquaredError error;
    error.add(images);
    return error.relative() / outputs;
  }

  double loss(const Compared& image, double, double weight,
              std::span<float> gradient) const override {
    SquaredError error;
    error.add(image);
    const double factor = 2 * weight / error.divisor();
    for (size_t i = 0; i < gradient.size(); ++i)
      gradient[i] += static_cast<float>(factor * (image.given[i] - image.wanted[i]));
    return weight * error.relative();
  }

  void draw_direction(std::span<float> answer, const Shape&, double, Random random) const override {
    double size = 0;
    for (const double value : answer) size += value * value;
    for (float& value : answer)
      value = random.sign() * static_cast<float>(size > 0 ? std::sqrt(2 / size) : 1);
  }

  std::unique_ptr<Tally> tally() const override { return std::make_unique<SquaredError>(); }
};

}  // namespace

const std::shared_ptr<const OutputKind>& values_kind() {
  static const std::shared_ptr<const OutputKind> kKind = std::make_shared<Values>();
  return kKind;
}

std::vector<Answer> claim_values(const Graph& graph, std::vector<ValueId>& leaving) {
  return claim_each(leaving,
                    [&](ValueId value) { return answer_at(graph, value, value, values_kind()); });
}

}  // namespace prune
