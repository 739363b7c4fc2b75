#pragma once

#include <memory>
#include <span>

#include "prune/outcome.h"
#include "runtime/annotations.h"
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

/// What one image's answer says is in the picture.
struct Reading {
  std::vector<Object> objects{};  ///< In the picture, the best first.
  /// One, of classes; or several, of 0 and 1, for things that may overlap. They cover the input.
  std::vector<Mask> masks{};
  Box frame{};  ///< Where the picture lies in the input.
};

/// One image of a test, for one output.
struct Tested {
  std::span<const float> given;
  Shape shape;
  Reading reading;
  /// The original's, if there is one. Its values are left out if they have another shape.
  std::span<const float> wanted;
  const Reading* wanted_reading;
  const Annotations* annotations;  ///< May be null.
  int image;
};

/// Gathers one kind's figures over some of its outputs and all the images of a test.
class Tally {
 public:
  virtual ~Tally() = default;
  virtual void add(const Tested& image) = 0;
  /// `quality` already has the number of images.
  virtual void report(Quality& quality) const = 0;
};

/// What it means for one sort of output to be wrong. To add one, implement this in a file of its
/// own and list it in answers.cpp. `temperature` softens outputs that are probabilities.
class OutputKind {
 public:
  virtual ~OutputKind() = default;
  /// As a recipe spells it.
  virtual std::string name() const = 0;
  /// Whether it answers at each place of a picture, and so has anything to `read`.
  virtual bool is_pictured() const { return false; }
  /// Of a detector, and otherwise 0.
  virtual int classes() const { return 0; }
  virtual Reading read(std::span<const float> /*answer*/, const Shape& /*shape*/,
                       const Box& /*frame*/) const {
    return {};
  }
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

/// One output as it is compared. Each image's numbers are those of its values in turn.
struct Answer {
  std::string name;
  std::vector<ValueId> values;
  Shape shape;
  std::shared_ptr<const OutputKind> kind;
};

/// Each takes the values that are of its kind out of `leaving`, and gives their answers.
std::vector<Answer> claim_detections(const Graph& graph, std::vector<ValueId>& leaving);
std::vector<Answer> claim_masks(const Graph& graph, std::vector<ValueId>& leaving);
std::vector<Answer> claim_scores(const Graph& graph, std::vector<ValueId>& leaving);
std::vector<Answer> claim_values(const Graph& graph, std::vector<ValueId>& leaving);

const std::shared_ptr<const OutputKind>& scores_kind();
const std::shared_ptr<const OutputKind>& values_kind();

/// For a kind that takes values one by one. `compared` gives the answer for a value, or none.
std::vector<Answer> claim_each(std::vector<ValueId>& leaving,
                               const std::function<std::optional<Answer>(ValueId)>& compared);
/// The answer that `output` gives, which is compared at `value`.
Answer answer_at(const Graph& graph, ValueId output, ValueId value,
                 std::shared_ptr<const OutputKind> kind);

/// The mean of a kind's loss over some images.
double mean_loss(const OutputKind& kind, const Compared& images, double temperature);

}  // namespace prune
