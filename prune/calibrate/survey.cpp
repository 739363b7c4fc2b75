#include "prune/calibrate/survey.h"

#include <cmath>
#include <mutex>

#include "prune/calibrate/side_by_side.h"
#include "prune/surgery/weights.h"
#include "reconstruct/least_squares.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// What each channel adds to the outputs, which is what dropping it costs with no refit.
void add_separate_costs(const LayerStatistics& layer, const FloatMatrix& weight,
                        const std::vector<std::vector<int>>& columns, std::vector<double>& costs) {
  for (size_t channel = 0; channel < columns.size(); ++channel) {
    const std::vector<int>& at = columns[channel];
    const Matrix xx =
        layer.is_wide() ? covariance(layer.rows.columns_at(at)) : layer.moments.xx.block(at, at);
    const Matrix w(weight.rows_at(at));
    const Matrix outer = product(w, w, Transpose::right);
    for (size_t i = 0; i < xx.values().size(); ++i)
      costs[channel] += layer.importance * xx.values()[i] * outer.values()[i];
  }
}

/// With fewer rows than inputs, a fit looks free on its own rows.
bool supports_refit(const LayerStatistics& layer) {
  return !layer.is_wide() && layer.moments.count > layer.moments.xx.rows();
}

std::vector<double> scaled(std::vector<double> curve, double factor) {
  for (double& error : curve) error *= factor;
  return curve;
}

}  // namespace

Survey::Survey(const Calibration& calibration, const Graph& graph, const ChannelGroups& groups,
               const Freedom& freedom, Selection selection,
               const std::vector<Sensitivity>& sensitivities)
    : graph_(graph),
      groups_(groups),
      freedom_(freedom),
      layers_(gather_statistics(calibration, graph, nodes_to_survey(freedom, groups))),
      rankings_(groups.groups.size()) {
  for (size_t node = 0; node < layers_.size(); ++node) {
    layers_[node].metric = sensitivities[node].metric;
    if (sensitivities[node].scale > 0) layers_[node].importance = sensitivities[node].scale;
  }
  std::vector<int> open;
  for (int group = 0; group < std::ssize(rankings_); ++group) {
    if (freedom.widths[group].front() < groups.groups[group].width) open.push_back(group);
  }
  if (open.empty()) return;
  Progress progress(calibration.context.console, "Select", static_cast<double>(open.size()));
  std::mutex reporting;
  for_groups(open, [&](int group) {
    rankings_[group] = rank(group, selection);
    const std::lock_guard lock(reporting);
    progress.set_detail(graph.nodes[groups.groups[group].producers.front()].name);
    progress.advance();
  });
}

void Survey::for_groups(const std::vector<int>& groups,
                        const std::function<void(int)>& work) const {
  std::vector<int> inputs(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    // The readers' matrices are all held at once, so it is their areas that add.
    for (const int reader : groups_.groups[groups[i]].readers)
      inputs[i] = static_cast<int>(std::hypot(inputs[i], patch_size(graph_.nodes[reader])));
  }
  side_by_side(inputs, [&](int i) { work(groups[i]); });
}

Ranking Survey::rank(int group, Selection selection) const {
  const SelectionProblem problem = selection_problem(group);
  Ranking ranking =
      selection == Selection::greedy
          ? rank_greedily(problem)
          : rank_in_order(problem, selection == Selection::lasso ? lasso_order(problem)
                                                                 : magnitude_order(group));
  if (groups_.groups[group].blocks == 1) return ranking;
  return rank_in_order(problem, in_turns(ranking.order, groups_.groups[group]));
}

SelectionProblem Survey::selection_problem(int group) const {
  SelectionProblem problem{{}, std::vector<double>(groups_.groups[group].width)};
  for (const int index : groups_.groups[group].readers) {
    const Node& node = graph_.nodes[index];
    const LayerStatistics& layer = layers_[index];
    std::vector<std::vector<int>> columns = groups_.places(node.input(), group);
    for (auto& channels : columns)
      channels = with_taps(channels, linear_window(graph_, node).taps());
    const FloatMatrix weight = layer.metric.weigh(affine_of(node).weight);
    if (supports_refit(layer)) {
      problem.readers.push_back(
          {&layer.moments.xx, layer.moments.count, Matrix(weight), std::move(columns)});
      problem.readers.back().weight.scale(std::sqrt(layer.importance));
    } else {
      add_separate_costs(layer, weight, columns, problem.separate_costs);
    }
  }
  return problem;
}

std::vector<int> Survey::magnitude_order(int group) const {
  std::vector<double> norms(groups_.groups[group].width);
  for (const int index : groups_.groups[group].producers) {
    const auto weights = graph_.nodes[index].weight().values();
    for (size_t i = 0; i < weights.size(); ++i)
      norms[i / (weights.size() / norms.size())] += std::abs(weights[i]);
  }
  return ascending_order(norms);
}

KeptChannels Survey::kept(const std::vector<int>& widths) const {
  KeptChannels kept = groups_.everything();
  for (size_t group = 0; group < kept.size(); ++group) {
    if (widths[group] < groups_.groups[group].width)
      kept[group] = rankings_[group].kept(widths[group]);
  }
  return kept;
}

KeptChannels Survey::kept_after_swaps(const std::vector<int>& widths) const {
  KeptChannels channels = kept(widths);
  std::vector<int> narrowed;
  for (int group = 0; group < std::ssize(channels); ++group) {
    if (widths[group] < groups_.groups[group].width && groups_.groups[group].blocks == 1)
      narrowed.push_back(group);
  }
  for_groups(narrowed, [&](int group) {
    channels[group] = improve_by_swaps(selection_problem(group), channels[group]);
  });
  return channels;
}

std::vector<int> Survey::kept_inputs(int node, const KeptChannels& kept) const {
  return with_taps(groups_.kept_of(graph_.nodes[node].input(), kept),
                   linear_window(graph_, graph_.nodes[node]).taps());
}

FloatMatrix Survey::refitted(int node, const std::vector<int>& inputs) const {
  const FloatMatrix weight = affine_of(graph_.nodes[node]).weight;
  if (std::ssize(inputs) == weight.rows() || !supports_refit(layers_[node]))
    return weight.rows_at(inputs);
  const Matrix& xx = layers_[node].moments.xx;
  return ridge_solve(Cholesky(xx.block(inputs, inputs), kDefaultRidge),
                     product(xx.rows_at(inputs), Matrix(weight)), weight.rows_at(inputs));
}

Matrix Survey::outputs_covariance(int node, const std::vector<int>& inputs,
                                  const FloatMatrix& weight) const {
  const LayerStatistics& layer = layers_[node];
  return layer.is_wide() ? covariance(product(layer.rows.columns_at(inputs), weight))
                         : output_covariance(layer.moments.xx.block(inputs, inputs), weight);
}

std::vector<RankCurves> Survey::rank_curves(const KeptChannels& kept, bool with_splits) const {
  std::vector<int> inputs;
  inputs.reserve(layers_.size());
  for (const LayerStatistics& layer : layers_)
    inputs.push_back(static_cast<int>(layer.moments.x_mean.size()));
  std::vector<RankCurves> curves(layers_.size());
  side_by_side(inputs, [&](int node) { curves[node] = rank_curves(node, kept, with_splits); });
  return curves;
}

RankCurves Survey::rank_curves(int node, const KeptChannels& kept, bool with_splits) const {
  const bool spatial = freedom_.spatial[node].size() > 1;
  const bool channel = freedom_.channel[node].size() > 1;
  if (!spatial && !channel) return {};
  const LayerStatistics& layer = layers_[node];
  const std::vector<int> inputs = kept_inputs(node, kept);
  const std::vector<int> outputs = groups_.kept_of(graph_.nodes[node].output(), kept);
  const FloatMatrix weight = refitted(node, inputs).columns_at(outputs);
  const Metric metric = layer.metric.restricted(outputs);
  RankCurves curves;
  if (spatial) {
    const int kernel_width = linear_window(graph_, graph_.nodes[node]).x.size;
    const SpatialFactoriser factoriser(layer.moments.xx.block(inputs, inputs), weight, kernel_width,
                                       metric);
    curves.spatial = scaled(factoriser.error_curve(), layer.importance);
    if (with_splits)
      curves.spatial_split = factoriser.split(static_cast<int>(curves.spatial.size()) - 1);
  }
  if (channel) {
    const Matrix covariance = outputs_covariance(node, inputs, weight);
    curves.channel = scaled(channel_error_curve(covariance, metric), layer.importance);
    if (with_splits)
      curves.channel_split = split_channels(weight, covariance, weight.columns(), metric);
  }
  return curves;
}

void Survey::replace(Graph& graph, int node, FloatMatrix weight) const {
  const std::vector<double>& x_mean = layers_[node].moments.x_mean;
  const FloatMatrix y_mean =
      predict(affine_of(graph_.nodes[node]), FloatMatrix(Matrix(1, weight.rows(), x_mean)));
  Affine map = through_means(std::move(weight), x_mean, Matrix(y_mean).values());
  set_weight(graph.nodes[node], map.weight);
  set_bias(graph.nodes[node], std::move(map.bias));
}

Graph Survey::with_width(int group, int width) const {
  KeptChannels kept = groups_.everything();
  kept[group] = rankings_[group].kept(width);
  Graph graph = graph_;
  for (const int node : groups_.groups[group].readers) {
    const std::vector<int> inputs = kept_inputs(node, kept);
    const FloatMatrix narrow = refitted(node, inputs);
    FloatMatrix weight(patch_size(graph_.nodes[node]), narrow.columns());
    for (int i = 0; i < narrow.rows(); ++i)
      std::copy_n(narrow.row(i), narrow.columns(), weight.row(inputs[i]));
    replace(graph, node, std::move(weight));
  }
  return graph;
}

Graph Survey::with_weight(int node, FloatMatrix weight) const {
  Graph graph = graph_;
  replace(graph, node, std::move(weight));
  return graph;
}

}  // namespace prune
