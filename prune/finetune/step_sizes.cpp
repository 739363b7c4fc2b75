#include "prune/finetune/step_sizes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "prune/calibrate/calibration.h"
#include "prune/evaluate/answers.h"
#include "prune/surgery/weights.h"
#include "reconstruct/linear_algebra.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// Gathers what a convolution's whitening needs.
class LayerMoments {
 public:
  LayerMoments(const Graph& graph, const Node& node)
      : graph_(graph), node_(node), window_(linear_window(graph, node)) {}

  /// `share` of all the images.
  void add(Program& program, int images, double share) {
    constexpr int kRowsForEachChannel = 4;
    constexpr int kFewestRows = 256;
    const auto sample = [&](ValueId value, const Window& window, const Shape& map, int rows) {
      std::vector<Position> positions(static_cast<size_t>(std::ceil(share * rows)));
      for (Position& at : positions)
        at = {random_.below(images), random_.below(map.h), random_.below(map.w)};
      return to_matrix(*program.sample(value, window, positions));
    };
    const Shape& input = graph_.shape(node_.input());
    const Shape& output = graph_.shape(node_.output());
    if (groups_of(node_) == 1) {
      add_rows(channels_, sample(node_.input(), {}, input,
                                 std::max(kFewestRows, kRowsForEachChannel * input.c)));
    }
    if (const int taps = window_.taps(); taps > 1) {
      FloatMatrix patches = sample(node_.input(), window_, output, kFewestRows);
      const int rows = patches.rows() * input.c;
      add_rows(taps_, std::move(patches).reshaped(rows, taps));
    }
    const FloatMatrix outputs = sample(node_.output(), {}, output, kFewestRows);
    output_sums_.resize(output.c);
    for (int i = 0; i < outputs.rows(); ++i) {
      for (int c = 0; c < output.c; ++c) output_sums_[c] += outputs(i, c);
    }
    output_squares_ += outputs.squared_norm();
    output_rows_ += outputs.rows();
  }

  Whitening whitening() const {
    // The second moments of one input are those of the channels, or else of the taps.
    const bool has_channels = !channels_.sums.empty();
    return {inverse_of(channels_.sums, channels_.rows),
            inverse_of(taps_.sums, has_channels ? ridge_scale(taps_.sums) : taps_.rows)};
  }

  /// Of one output, about its channel's mean.
  double output_deviation() const {
    double squares = output_squares_;
    for (const double sum : output_sums_) squares -= sum * sum / output_rows_;
    return std::sqrt(std::max(squares, 0.0) / output_rows_ /
                     static_cast<double>(output_sums_.size()));
  }

 private:
  struct Products {
    Matrix sums;
    double rows = 0;
  };

  static void add_rows(Products& products, const FloatMatrix& rows) {
    if (products.sums.empty()) products.sums = Matrix(rows.columns(), rows.columns());
    products.sums.add(gram(rows));
    products.rows += rows.rows();
  }

  /// Of sums / divisor. The ridge keeps short the steps in directions that the images hardly reach.
  static Tensor inverse_of(const Matrix& sums, double divisor) {
    constexpr double kRidge = 0.1;
    if (sums.empty()) return {};
    Matrix inverse = Cholesky(sums, kRidge).inverse();
    inverse.scale(divisor);
    return Tensor({sums.rows(), sums.rows()}, FloatMatrix(inverse).release());
  }

  const Graph& graph_;
  const Node& node_;
  Window window_;
  Random random_{0};
  Products channels_;
  Products taps_;
  std::vector<double> output_sums_;
  double output_squares_ = 0;
  double output_rows_ = 0;
};

/// Only where that costs less than the layer's two passes backward.
bool is_whitened(const Graph& graph, const Node& node, int batch) {
  if (!node.is<Convolution>() || node.parameters[0].rate_factor == 0 ||
      graph.shares_parameters(node))
    return false;
  return groups_of(node) > 1
             ? linear_window(graph, node).taps() > 1
             : graph.shape(node.input()).c <= 2 * positions_of(graph, node).area() * batch;
}

std::map<int, LayerMoments> moments_of(const Graph& graph, const ImageSource& source,
                                       const std::vector<int>& images, int batch, Device& device) {
  constexpr int kMostImagesAtOnce = 4;
  std::map<int, LayerMoments> layers;
  std::set<ValueId> values;
  for (const int index : graph.schedule(graph.fed_inputs(), answers_of(graph).values)) {
    const Node& node = graph.nodes[index];
    if (!is_whitened(graph, node, batch)) continue;
    layers.try_emplace(index, graph, node);
    values.insert({node.input(), node.output()});
  }
  if (layers.empty()) return layers;
  std::erase_if(values, [&](ValueId value) { return contains(graph.inputs, value); });
  const int at_once = std::min(batch, kMostImagesAtOnce);
  const auto program =
      device.compile(graph, {graph.fed_inputs(), {values.begin(), values.end()}, {at_once}});
  BatchReader reader(source, images, at_once);
  for (int number = 0; number < reader.batches(); ++number) {
    feed(*program, graph, reader.read(number));
    program->run();
    const int count = static_cast<int>(reader.indices(number).size());
    for (auto& [index, layer] : layers)
      layer.add(*program, count, count / static_cast<double>(images.size()));
  }
  return layers;
}

/// By node: the error of the first feature that it leads to. Those that lead to none have a usual
/// one.
std::vector<double> errors_ahead(const Graph& graph, const std::map<ValueId, double>& errors,
                                 double usual) {
  std::map<ValueId, double> ahead = errors;
  std::vector<double> by_node(graph.nodes.size(), usual);
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    const auto own = ahead.find(node.output());
    if (own == ahead.end()) continue;
    by_node[index] = own->second;
    for (const ValueId input : node.inputs) {
      if (!errors.contains(input)) ahead[input] = by_node[index];
    }
  }
  return by_node;
}

}  // namespace

Graph with_relative_rates(Graph graph) {
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters) {
      if (parameter.rate_factor == 0) continue;
      double sum = 0;
      for (const double value : parameter.tensor.values()) sum += value * value;
      parameter.rate_factor =
          static_cast<float>(std::sqrt(sum / static_cast<double>(parameter.tensor.size())));
    }
  }
  return graph;
}

Graph with_vector_rates(Graph graph, double rate) {
  constexpr double kVectorRate = 1e-3;
  constexpr double kMostFactor = 10;
  const auto factor = static_cast<float>(std::min(kVectorRate / rate, kMostFactor));
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters)
      parameter.rate_factor *= parameter.tensor.dims().size() == 1 ? factor : 1;
  }
  return graph;
}

StepSizes measured_step_sizes(const Graph& student, const std::map<ValueId, double>& errors,
                              const ImageSource& source, const std::vector<int>& images, int batch,
                              Device& device) {
  constexpr double kUsualError = 0.1;
  StepSizes sizes{with_relative_rates(student)};
  for (const auto& [index, layer] : moments_of(student, source, images, batch, device)) {
    sizes.whitenings[index] = layer.whitening();
    sizes.student.nodes[index].parameters[0].rate_factor =
        static_cast<float>(layer.output_deviation());
  }
  double largest = 0;
  for (const auto& [value, error] : errors) largest = std::max(largest, error);
  const std::vector<double> ahead =
      errors_ahead(student, errors, largest > 0 ? largest : kUsualError);
  for (size_t index = 0; index < student.nodes.size(); ++index) {
    Node& node = sizes.student.nodes[index];
    for (Parameter& parameter : node.parameters)
      parameter.rate_factor *= static_cast<float>(std::sqrt(ahead[index] / kUsualError));
    if (!node.has_filters() || !is_runnable(student, node)) continue;
    const double rows_for_each_input =
        static_cast<double>(positions_of(student, node).area() * groups_of(node)) /
        patch_size(node);
    node.parameters[0].rate_factor *=
        static_cast<float>(std::sqrt(std::min(rows_for_each_input, 1.0) * batch / 2));
  }
  return sizes;
}

}  // namespace prune
