#include "prune/calibrate/statistics.h"

#include "prune/calibrate/activations.h"
#include "prune/surgery/groups.h"
#include "prune/surgery/weights.h"
#include "reconstruct/factorisation.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

class Gatherer {
 public:
  Gatherer(const Calibration& calibration, const Graph& graph, const Node& node)
      : calibration_(calibration),
        node_(node),
        window_(linear_window(graph, node)),
        sampler_(survey_sampler(calibration, graph, node)) {
    const int d = patch_size(node);
    const bool few_rows = node.is<Dense>() && std::ssize(calibration.fitted) < d;
    capacity_ = d * calibration.own_rows(reservoir_rows(d), sampler_.per_image(), variants());
    if (d <= kMaxGramColumns && !few_rows)
      gram_ = calibration.make_gram(d, 0, sampler_.per_image());
  }

  int variants() const { return sampler_.variants(); }

  void add(Program& program, std::span<const int> images) {
    images = calibration_.first_variants(images, variants());
    if (images.empty() || (!gram_ && std::ssize(rows_) >= capacity_)) return;
    const auto rows = program.sample(node_.input(), window_, sampler_.in(images));
    if (gram_) {
      gram_->add(*rows, {});
    } else {
      rows->append_to(rows_);
    }
  }

  LayerStatistics finish() {
    LayerStatistics layer;
    const FloatMatrix weight = affine_of(node_).weight;
    double variance = 0;
    if (gram_) {
      layer.moments = calibration_.moments_of(*std::exchange(gram_, nullptr), node_);
      separate_groups(layer.moments, groups_of(node_));
      if (node_.is<Deconvolution>()) leave_means_in(layer.moments);
      variance = output_covariance(layer.moments.xx, weight).trace();
    } else {
      rows_.resize(capacity_);
      rows_ = calibration_.joined(std::move(rows_));
      const int count = static_cast<int>(rows_.size() / weight.rows());
      layer.rows = FloatMatrix(count, weight.rows(), std::move(rows_));
      layer.moments.count = count;
      layer.moments.x_mean = centre_columns(layer.rows);
      variance = product(layer.rows, weight).squared_norm() / count;
    }
    layer.importance = variance > 0 ? 1 / variance : 1;
    return layer;
  }

 private:
  const Calibration& calibration_;
  const Node& node_;
  int64_t capacity_;
  Window window_;
  PositionSampler sampler_;
  std::unique_ptr<Gram> gram_;
  std::vector<float> rows_;
};

}  // namespace

std::vector<LayerStatistics> gather_statistics(const Calibration& calibration, const Graph& graph,
                                               const std::vector<int>& nodes) {
  std::vector<LayerStatistics> layers(graph.nodes.size());
  if (nodes.empty()) return layers;
  std::vector<Gatherer> gatherers;
  std::vector<ValueId> wanted;
  int variants = 1;
  for (const int index : nodes) {
    gatherers.emplace_back(calibration, graph, graph.nodes[index]);
    variants = std::max(variants, gatherers.back().variants());
    wanted.push_back(graph.nodes[index].input());
  }
  Activations activations(*calibration.context.device, calibration.variants,
                          calibration.with_variants(calibration.own_images(), variants),
                          calibration_batch(graph, *calibration.context.device), 0);
  Stage stage(calibration.context.log, "Survey", activations.batches());
  activations.begin_pass(graph, wanted, {});
  for (int batch = 0; batch < activations.batches(); ++batch) {
    Program& program = activations.run(batch);
    for (Gatherer& gatherer : gatherers) gatherer.add(program, activations.images(batch));
    stage.advance();
  }
  activations.end_pass();
  for (size_t i = 0; i < nodes.size(); ++i) layers[nodes[i]] = gatherers[i].finish();
  return layers;
}

}  // namespace prune
