#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "prune/labels/search.h"
#include "prune/outcome.h"
#include "runtime/annotations.h"
#include "runtime/graph/graph.h"
#include "runtime/images.h"
#include "runtime/random.h"

namespace prune {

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
  Box frame{};       ///< Where the picture lies in the input.
  float aspect = 1;  ///< The picture's width over its height.
};

/// One image of a test, for one output.
struct Tested {
  std::span<const float> given;
  Shape shape;
  Reading reading{};
  /// The original's, if there is one. Its values are left out if they have another shape.
  std::span<const float> wanted{};
  const Reading* wanted_reading = nullptr;
  const Annotations* annotations = nullptr;
  int image = 0;
  int label = kNoLabel;  ///< Its class, if labels refer to this output.

  Compared compared() const { return {wanted, given, shape}; }
};

/// Gathers one output's figures over the images of a test, and judges it by them.
class Tally {
 public:
  virtual ~Tally() = default;
  virtual void add(const Tested& image) = 0;
  /// `quality` already has the number of images.
  virtual void report(Quality& quality) const = 0;
};

/// What the rest of a run must know of an output.
struct Traits {
  bool is_drawn = false;     ///< It has something to `read`.
  bool is_local = false;     ///< It answers at each place, so a mosaic of pictures is fair to it.
  bool is_sparse = false;    ///< Only the objects that it finds bear on it, and not the background.
  bool has_anchors = false;  ///< Its answer for a smaller input cannot be enlarged again.
  bool is_softened = false;  ///< It goes through a softmax, which a temperature softens.
  bool names_classes = false;  ///< Its largest channel is a class, as an image's label is.
};

/// All that depends on what an output means. To add one, implement this in a file of its own and
/// list it in answers.cpp.
class OutputKind {
 public:
  virtual ~OutputKind() = default;

  /// As a recipe spells it.
  virtual std::string name() const = 0;
  virtual Traits traits() const { return {}; }

  virtual Reading read(std::span<const float> /*answer*/, const Shape& /*shape*/,
                       const Box& /*frame*/) const {
    return {};
  }
  /// Null if it has no labels but classes, or if there are none.
  virtual std::shared_ptr<const Annotations> labels(const LabelSearch& /*search*/,
                                                    const Shape& /*shape*/) const {
    return nullptr;
  }

  /// This output's part in how far two networks lie apart, if they have `outputs` of its kind.
  virtual double divergence(const Compared& images, double temperature, int outputs) const;
  /// Returns `weight` times one image's loss, and adds its gradient to `gradient`.
  virtual double loss(const Compared& image, double temperature, double weight,
                      std::span<float> gradient) const = 0;
  /// The same against the image's class.
  virtual double label_loss(std::span<const float> /*answer*/, int /*label*/, double /*weight*/,
                            std::span<float> /*gradient*/) const {
    return 0;
  }
  /// Replaces one image's answer by a random direction, whose covariance is the loss's curvature.
  virtual void draw_direction(std::span<float> answer, const Shape& shape, double temperature,
                              Random random) const = 0;

  /// An output whose kind `is_guessed` must also be right if the guess is wrong.
  virtual std::unique_ptr<Tally> tally(bool is_guessed) const = 0;
};

/// One output as it is compared. Each image's numbers are those of its values in turn.
struct Answer {
  std::string name;
  std::vector<ValueId> values;
  Shape shape;
  std::shared_ptr<const OutputKind> kind;
  bool is_guessed = false;  ///< Whether neither the user nor the graph says of what kind it is.
};

/// An output whose meaning nobody has given, and its numbers for a few images.
struct Sampled {
  const Graph& graph;
  ValueId value;
  std::span<const float> numbers;
  bool is_labelled;  ///< Whether the images have classes that it has channels for.

  const Shape& shape() const { return graph.shape(value); }
  int64_t images() const { return std::ssize(numbers) / shape().size(); }
};

/// How one kind finds its outputs.
struct Recogniser {
  Meaning meaning;
  /// Takes the values that are known to be of its kind out of `leaving`, and gives their answers.
  std::vector<Answer> (*claim)(const Graph& graph, std::vector<ValueId>& leaving);
  /// Whether an output's numbers look like its own. Null if they never show that.
  bool (*resembles)(const Sampled& output) = nullptr;
};

extern const Recogniser kDetections, kKeypoints, kMasks, kTags, kScores, kEmbeddings, kValues;

/// For a kind that takes values one by one. `compared` gives the answer for a value, or none.
std::vector<Answer> claim_each(std::vector<ValueId>& leaving,
                               const std::function<std::optional<Answer>(ValueId)>& compared);

/// The answer that `output` gives, which is compared at `value`.
Answer answer_at(const Graph& graph, ValueId output, ValueId value,
                 std::shared_ptr<const OutputKind> kind);

/// The last node to do more to `value` than resize it.
const Node& closing_node(const Graph& graph, ValueId value);

}  // namespace prune
