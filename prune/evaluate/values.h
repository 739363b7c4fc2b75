#pragma once

#include "prune/evaluate/output_kind.h"

namespace prune {

/// Any output at all. It is fitted by ‖given - wanted‖² / ‖wanted‖².
class Values : public OutputKind {
 public:
  std::string name() const override { return "values"; }
  double divergence(const Compared& images, double temperature, int outputs) const override;
  double loss(const Compared& image, double temperature, double weight,
              std::span<float> gradient) const override;
  void draw_direction(std::span<float> answer, const Shape& shape, double temperature,
                      Random random) const override;
  std::unique_ptr<Tally> tally(bool is_guessed) const override;
};

double squared_length(std::span<const float> numbers);

}  // namespace prune
