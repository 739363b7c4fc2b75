#include "prune/calibrate/calibration.h"

#include <cmath>

#include "prune/surgery/resize.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

constexpr int kMaxHeldOut = 256;

int per_image(int64_t rows, size_t images) {
  return static_cast<int>((rows + images - 1) / images);
}

/// A row costs the square of its length, so narrow layers can afford more of them.
int64_t affordable_rows(const Node& node, double operations, double fewest) {
  return static_cast<int64_t>(
      std::clamp(operations / std::pow(patch_size(node), 2), fewest, 120e3));
}

/// Enough for the layer to have `rows_per_input` times as many positions as inputs, if the time
/// allows.
int variants_for(const Calibration& calibration, const Graph& graph, const Node& node,
                 int64_t rows_per_input) {
  constexpr double kMostMacs = 3e12;
  // Few of a map's positions hold an object.
  if (calibration.variants.makes_mosaics()) rows_per_input *= 8;
  const int64_t images = std::ssize(calibration.fitted);
  const int64_t positions = images * positions_of(graph, node).area();
  const int64_t most_images = graph.producer(node.output()) < head_of(graph)
                                  ? calibration.most_images_before_head
                                  : INT64_MAX;
  return static_cast<int>(std::min<int64_t>(
      {(rows_per_input * patch_size(node) + positions - 1) / positions,
       std::max<int64_t>(std::min(images_within(kMostMacs, graph), most_images) / images, 2),
       calibration.most_variants}));
}

PositionSampler sampler_for(const Calibration& calibration, const Graph& graph, const Node& node,
                            const char* purpose, int64_t rows, int variants) {
  const int count =
      calibration.positions > 0
          ? calibration.positions
          : std::max(4,
                     per_image(std::llround(calibration.share_of_rows * static_cast<double>(rows)),
                               calibration.fitted.size() * variants));
  return {Random(calibration.context.seed).fork(purpose).fork(node.name), positions_of(graph, node),
          count, variants, calibration.objects};
}

/// Moves a share of the positions into the objects, each of which gets as many as its score is
/// worth. They gather at its middle, where the anchors that find it are.
void move_into(const std::vector<Object>& objects, const Shape& map, Random random,
               std::span<Position> positions) {
  constexpr float kMostShare = 0.6F;
  constexpr float kScoreForMost = 3;
  float total = 0;
  for (const Object& object : objects) total += object.score;
  const auto inside = [&](float from, float to, int extent) {
    const float along = (random.uniform() + random.uniform()) / 2;
    const float at =
        std::lerp(from, to, along) * static_cast<float>(extent) + random.uniform() - 0.5F;
    return std::clamp(static_cast<int>(at), 0, extent - 1);
  };
  for (Position& position : positions) {
    float drawn = random.uniform() * std::max(total, kScoreForMost) / kMostShare;
    const auto object =
        std::ranges::find_if(objects, [&](const Object& one) { return (drawn -= one.score) < 0; });
    if (object == objects.end()) continue;
    position.y = inside(object->box.top, object->box.bottom, map.h);
    position.x = inside(object->box.left, object->box.right, map.w);
  }
}

/// Teams of 1, 2, 4 or 8 take whole eighths of the images, and so do the same float arithmetic.
/// 0 for any other team, or for too few images.
int images_in_run(const Calibration& calibration) {
  constexpr int kRuns = 8;
  const size_t images = calibration.fitted.size();
  return kRuns % calibration.context.team->size() == 0 && images >= size_t{kRuns} * kRuns
             ? static_cast<int>((images + kRuns - 1) / kRuns)
             : 0;
}

/// Where this member's share of the fitted images begins, and its length.
std::pair<int, int> own_share(const Calibration& calibration) {
  const int images = static_cast<int>(calibration.fitted.size());
  const int run = std::max(images_in_run(calibration), 1);
  const auto [first, count] = calibration.context.team->share((images + run - 1) / run);
  return {first * run, std::min(count * run, images - first * run)};
}

}  // namespace

Calibration::Calibration(Context& run_context, const ImageSource& image_source,
                         std::vector<int> drawn, int positions_per_image, Augmentation augmentation)
    : context(run_context),
      source(image_source),
      fitted(std::move(drawn)),
      positions(positions_per_image),
      variants(source, context.seed, augmentation),
      most_variants(augmentation != Augmentation::none &&
                            source.size() < INT32_MAX / (kJudgedVariant + 1)
                        ? kMostVariants
                        : 1) {
  if (fitted.size() < 2)
    refuse("calibration needs at least 2 images, and there is only {}", fitted.size());
  const auto first_held =
      fitted.end() - std::clamp(static_cast<int>(fitted.size()) / 10, 1, kMaxHeldOut);
  held_out.assign(first_held, fitted.end());
  fitted.erase(first_held, fitted.end());
  if (std::ssize(fitted) < context.team->size())
    refuse("{} images cannot be shared among {} ranks", fitted.size(), context.team->size());
}

Calibration Calibration::with_fewer(int64_t most_fitted, int64_t most_held_out) const {
  Calibration fewer = *this;
  fewer.fitted.resize(
      std::min(std::ssize(fitted), std::max<int64_t>(most_fitted, context.team->size())));
  fewer.held_out.resize(std::min(std::ssize(held_out), most_held_out));
  return fewer;
}

Calibration Calibration::in_haste(const Graph& graph) const {
  constexpr double kMacs = 2e10;
  constexpr int64_t kFewestImages = 64;
  const int64_t count = std::max(kFewestImages, images_within(kMacs, graph));
  Calibration hasty = with_fewer(count, count / 2);
  hasty.most_variants = std::min(most_variants, 2);
  hasty.share_of_rows = 0.25;
  return hasty;
}

Calibration Calibration::with_variants_within(double macs, const Graph& graph) const {
  Calibration fewer = *this;
  fewer.most_variants = static_cast<int>(
      std::clamp<int64_t>(images_within(macs, graph) / std::ssize(fitted), 1, most_variants));
  return fewer;
}

std::vector<int> Calibration::with_variants(const std::vector<int>& images, int count) const {
  std::vector<int> indices;
  for (int variant = 0; variant < std::min(count, most_variants); ++variant) {
    for (const int image : images) indices.push_back(variant * source.size() + image);
  }
  return indices;
}

std::span<const int> Calibration::first_variants(std::span<const int> indices, int count) const {
  return indices.first(
      std::ranges::count_if(indices, [&](int index) { return index / source.size() < count; }));
}

std::vector<int> Calibration::own_images() const {
  const auto [first, count] = own_share(*this);
  return {fitted.begin() + first, fitted.begin() + first + count};
}

std::vector<int> Calibration::own_held_out() const {
  return context.team->leads() ? held_out : std::vector<int>();
}

int64_t Calibration::own_rows(int64_t rows, int rows_per_image, int count) const {
  const auto [first, images] = own_share(*this);
  int64_t own = 0;
  for (int variant = 0; variant < count; ++variant)
    own += std::clamp<int64_t>(rows - (variant * std::ssize(fitted) + first) * rows_per_image, 0,
                               int64_t{images} * rows_per_image);
  return own;
}

std::unique_ptr<Gram> Calibration::make_gram(int x_columns, int y_columns,
                                             int rows_per_image) const {
  const int64_t run = images_in_run(*this);
  return context.device->make_gram(
      x_columns, y_columns,
      {run > 0 ? run * rows_per_image : kNoLimit,
       [&team = *context.team](std::vector<float>& means) { team.broadcast(means); }});
}

PositionSampler::PositionSampler(Random random, const Shape& output, int per_image, int variants,
                                 std::shared_ptr<const ObjectsByVariant> objects)
    : random_(random),
      output_(output),
      per_image_(static_cast<int>(std::min<int64_t>(per_image, output.area()))),
      variants_(variants),
      objects_(std::move(objects)) {}

PositionSampler PositionSampler::as_dense_on(const Shape& output) const {
  const int64_t count = (per_image_ * output.area() + output_.area() - 1) / output_.area();
  return {random_, output, static_cast<int>(count), variants_, objects_};
}

std::vector<Position> PositionSampler::in(std::span<const int> images) const {
  std::vector<Position> positions;
  for (int slot = 0; slot < std::ssize(images); ++slot) {
    for (const int at :
         random_.fork(images[slot]).choose(per_image_, static_cast<int>(output_.area()))) {
      positions.push_back({slot, at / output_.w, at % output_.w});
    }
    if (objects_ && objects_->contains(images[slot]))
      move_into(objects_->at(images[slot]), output_, random_.fork("objects").fork(images[slot]),
                std::span(positions).last(per_image_));
  }
  return positions;
}

PositionSampler fitting_sampler(const Calibration& calibration, const Graph& graph,
                                const Node& node, bool split) {
  return sampler_for(calibration, graph, node, "rebuild",
                     affordable_rows(node, 1.5e11, 60e3) / (split ? 3 : 1),
                     variants_for(calibration, graph, node, 24));
}

PositionSampler survey_sampler(const Calibration& calibration, const Graph& graph,
                               const Node& node) {
  const double inputs = patch_size(node);
  return sampler_for(
      calibration, graph, node, "survey",
      affordable_rows(node, 2e10, std::min({8 * inputs, std::max(5 * inputs, 23e3), 60e3})),
      node.is<Dense>() ? 1 : variants_for(calibration, graph, node, 6));
}

PositionSampler held_out_sampler(const Calibration& calibration, const Graph& graph,
                                 const Node& node) {
  const int64_t rows = std::min<int64_t>(4096, reservoir_rows(patch_size(node)) / 4 + 1);
  return {Random(calibration.context.seed).fork(node.name), positions_of(graph, node),
          per_image(rows, calibration.held_out.size()), 1, calibration.objects};
}

int64_t images_within(double macs, const Graph& graph) {
  return static_cast<int64_t>(macs / (static_cast<double>(costs_of(graph).covered_macs) + 1));
}

int64_t reservoir_rows(int64_t columns) { return std::max<int64_t>(kReservoirFloats / columns, 2); }

Moments Calibration::moments_of(Gram& own, const Node& node) const {
  GramTotals totals = context.team->merged(own.totals());
  const int d = static_cast<int>(totals.x_mean.size());
  const int n = static_cast<int>(totals.y_mean.size());
  Moments moments{totals.count,
                  std::move(totals.x_mean),
                  std::move(totals.y_mean),
                  {d, d, std::move(totals.xx)},
                  {d, n, std::move(totals.xy)}};
  moments.xx.scale(1.0 / static_cast<double>(totals.count));
  moments.xy.scale(1.0 / static_cast<double>(totals.count));
  if (!std::isfinite(moments.xx.trace() + moments.xy.squared_norm())) {
    refuse(
        "layer '{}': its activations overflow or are not numbers; check the weights and the "
        "preprocessing",
        node.name);
  }
  return moments;
}

FloatMatrix to_matrix(const Rows& rows) {
  std::vector<float> values;
  rows.append_to(values);
  return {rows.count(), rows.columns(), std::move(values)};
}

}  // namespace prune
