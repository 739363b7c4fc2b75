#pragma once

#include <memory>
#include <span>

#include "prune/outcome.h"
#include "runtime/graph/graph.h"
#include "runtime/random.h"

namespace prune {

/// Standard errors in half of a 95% interval.
constexpr double kZ95 = 1.96;

/// The same output of the original and of another network, for one image or several.
struct Compared {
  std::span<const float> wanted;
  std::span<const float> given;
  Shape shape;

  size_t images() const { return wanted.size() / shape.size(); }
  Compared image(size_t slot) const {
    const size_t size = shape.size();
    return {wanted.subspan(slot * size, size), given.subspan(slot * size, size), shape};
  }
};

/// Gathers one kind's figures over all its outputs and all the images of a test.
class Tally {
 public:
  virtual ~Tally() = default;
  virtual void add(const Compared& batch) = 0;
  /// `quality` already has the number of images.
  virtual void report(Quality& quality) const = 0;
};

/// What it means for one sort of output to be wrong. To add one, implement this in a file of its
/// own and list it in answers.cpp. `temperature` softens outputs that are probabilities.
class OutputKind {
 public:
  virtual ~OutputKind() = default;
  /// If the output of `last` is of this kind, the value to compare; otherwise -1.
  virtual ValueId claim(const Graph& graph, const Node& last) const = 0;
  /// This output's part in how far two networks lie apart, if they have `outputs` of its kind.
  virtual double divergence(const Compared& images, double temperature, int outputs) const = 0;
  /// Returns `weight` times one image's loss, and adds its gradient to `gradient`.
  virtual double loss(const Compared& image, double temperature, double weight,
                      std::span<float> gradient) const = 0;
  /// Replaces one image's answer by a random direction, whose covariance is the loss's curvature.
  virtual void draw_direction(std::span<float> answer, const Shape& shape, double temperature,
                              Random random) const = 0;
  virtual std::unique_ptr<Tally> tally() const = 0;
};

const OutputKind& scores_kind();
const OutputKind& values_kind();

}  // namespace prune
