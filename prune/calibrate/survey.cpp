#include "prune/calibrate/survey.h"

#include <cmath>

#include "prune/surgery/weights.h"
#include "reconstruct/factorisation.h"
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
  for (const int group : open) {
    progress.set_detail(graph.nodes[groups.groups[group].producers.front()].name);
    const SelectionProblem problem = selection_problem(group);
    rankings_[group] =
        selection == Selection::greedy
            ? rank_greedily(problem)
            : rank_in_order(problem, selection == Selection::lasso ? lasso_order(problem)
                                                                   : magnitude_order(group));
    if (groups.groups[group].blocks > 1)
      rankings_[group] =
          rank_in_order(problem, in_turns(rankings_[group].order, groups.groups[group]));
    progress.advance();
  }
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
  for (int group = 0; group < std::ssize(channels); ++group) {
    if (widths[group] < groups_.groups[group].width && groups_.groups[group].blocks == 1)
      channels[group] = improve_by_swaps(selection_problem(group), channels[group]);
  }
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

RankCurves Survey::rank_curves(int node, const KeptChannels& kept) const {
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
    curves.spatial = scaled(
        SpatialFactoriser(layer.moments.xx.block(inputs, inputs), weight, kernel_width, metric)
            .error_curve(),
        layer.importance);
  }
  if (channel)
    curves.channel = scaled(channel_error_curve(outputs_covariance(node, inputs, weight), metric),
                            layer.importance);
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

Graph Survey::with_ranks(int node, const Ranks& ranks) const {
  const LayerStatistics& layer = layers_[node];
  FloatMatrix weight = affine_of(graph_.nodes[node]).weight;
  if (ranks.spatial > 0) {
    const int kernel_width = linear_window(graph_, graph_.nodes[node]).x.size;
    weight = merged(SpatialFactoriser(layer.moments.xx, weight, kernel_width, layer.metric)
                        .split(ranks.spatial));
  }
  if (ranks.channel > 0) {
    weight = merged(split_channels(weight,
                                   outputs_covariance(node, first_indices(weight.rows()), weight),
                                   ranks.channel, layer.metric));
  }
  Graph graph = graph_;
  replace(graph, node, std::move(weight));
  return graph;
}

}  // namespace prune
