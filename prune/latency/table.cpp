#include "prune/latency/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "prune/context/json_file.h"
#include "prune/latency/int8_layers.h"
#include "prune/surgery/weights.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

constexpr int kTableFormatVersion = 1;

/// The weights of the two points around `width`.
std::array<std::pair<size_t, double>, 2> neighbours(const std::vector<int>& points, int width) {
  const size_t above = std::lower_bound(points.begin(), points.end(), width) - points.begin();
  if (above == points.size())
    return {{{above - 1, static_cast<double>(width) / points.back()}, {0, 0}}};
  if (above == 0)
    return {{{0, points.size() == 1 ? static_cast<double>(width) / points[0] : 1}, {0, 0}}};
  const double share =
      static_cast<double>(width - points[above - 1]) / (points[above] - points[above - 1]);
  return {{{above - 1, 1 - share}, {above, share}}};
}

std::string window_text(const Window& w) {
  return fmt::format("{}x{} stride {}x{} pad {}x{} dilation {}x{}", w.y.size, w.x.size, w.y.stride,
                     w.x.stride, w.y.pad, w.x.pad, w.y.dilation, w.x.dilation);
}

bool is_sound(const LatencyGrid& grid) {
  const auto ascends = [](const std::vector<int>& widths) {
    return !widths.empty() && widths[0] > 0 &&
           std::adjacent_find(widths.begin(), widths.end(), std::greater_equal()) == widths.end();
  };
  return ascends(grid.inputs) && ascends(grid.outputs) &&
         grid.ms.size() == grid.inputs.size() * grid.outputs.size() &&
         std::all_of(grid.ms.begin(), grid.ms.end(), [](double ms) { return ms >= 0; });
}

}  // namespace

double LatencyGrid::at(int input, int output) const {
  double sum = 0;
  for (const auto& [row, row_weight] : neighbours(inputs, input)) {
    for (const auto& [column, weight] : neighbours(outputs, output))
      sum += row_weight * weight * ms[row * outputs.size() + column];
  }
  return sum;
}

bool has_grid(const Node& node) {
  return node.is<Dense>() || (node.is<Convolution>() && node.as<Convolution>()->groups == 1);
}

Shape piece_input(const Graph& graph, const Node& node, Piece piece, int channels) {
  const Shape& input = graph.shape(node.input());
  const Shape& output = graph.shape(node.output());
  return {channels, piece == Piece::whole || piece == Piece::vertical ? input.h : output.h,
          piece == Piece::pointwise ? output.w : input.w};
}

LayerKind kind_of(const Graph& graph, const Node& node, Piece piece, bool int8) {
  if (int8 && has_int8_time(graph, node)) {
    LayerKind kind = kind_of(graph, node, piece);
    kind.key += " in int8";
    return kind;
  }
  const Shape& input = graph.shape(node.input());
  const Shape& output = graph.shape(node.output());
  const Window window = node.is<Pooling>() ? pooling_window(*node.as<Pooling>(), input)
                        : node.is_linear() ? linear_window(graph, node)
                                           : Window{};
  if (!has_grid(node)) {
    return {fmt::format("{} {} of {} x {} to {} in {} groups", type_name(node.op),
                        window_text(window), node.inputs.size(), to_string(input),
                        to_string(output), node.is<Convolution>() ? groups_of(node) : 1),
            1, output.c};
  }
  // Past this rank, the two pieces would have more weights than the layer.
  const int64_t rows = int64_t{input.c} * window.y.size;
  const int64_t columns = int64_t{output.c} * window.x.size;
  const int rank = static_cast<int>(rows * columns / (rows + columns) + 1);
  const bool first = piece == Piece::whole || piece == Piece::vertical;
  const Shape read = piece_input(graph, node, piece,
                                 first                        ? input.c
                                 : piece == Piece::horizontal ? rank
                                                              : output.c);
  const bool reads_image = first && input.c <= 3;
  return {fmt::format("{} {} on {}x{}{}", type_name(node.is<Dense>() ? node.op : Convolution{}),
                      window_text(piece_window(window, piece)), read.h, read.w,
                      reads_image ? fmt::format(" of {} channels", input.c) : ""),
          read.c, piece == Piece::vertical ? rank : output.c, reads_image};
}

bool LatencyTable::is_free(const Graph& graph, const Node& node) const {
  if (!is_runnable(graph, node) || node.is<Dropout>() || node.is<Literal>()) return true;
  const int before = graph.producer(node.input());
  if (before < 0 || graph.sole_consumer(node.input()) < 0) return false;
  const auto is_affine = [](const Node& one) { return one.is<BatchNorm>() || one.is<Scale>(); };
  const Node& previous = graph.nodes[before];
  const bool after_layer =
      previous.is_linear() || (is_affine(previous) && is_free(graph, previous));
  if (is_affine(node)) return folds_batch_norm && after_layer;
  return fuses_relu && node.is_plain_relu() && (after_layer || previous.is<Eltwise>());
}

bool LatencyTable::covers(const LayerKind& kind) const {
  const auto found = grids.find(kind.key);
  return found != grids.end() && found->second.inputs.back() >= kind.inputs &&
         found->second.outputs.back() >= kind.outputs;
}

CostModel LatencyTable::costs(const Graph& graph, bool int8) const {
  const auto kept = std::make_shared<const decltype(grids)>(grids);
  std::vector<std::array<const LatencyGrid*, 4>> found(graph.nodes.size());
  for (size_t index = 0; index < found.size(); ++index) {
    for (int piece = 0; piece < 4 && !is_free(graph, graph.nodes[index]); ++piece) {
      const auto grid =
          kept->find(kind_of(graph, graph.nodes[index], static_cast<Piece>(piece), int8).key);
      if (grid != kept->end()) found[index][piece] = &grid->second;
    }
  }
  return [kept, found, graph, multiple = channel_multiple](int index, Piece piece, int inputs,
                                                           int outputs) {
    const LatencyGrid* grid = found[index][static_cast<int>(piece)];
    if (grid == nullptr) return 0.0;
    const Node& node = graph.nodes[index];
    const auto step = [&](int width) {
      return node.is<Dense>() ? width : (width + multiple - 1) / multiple * multiple;
    };
    if (!has_grid(node) && grid->outputs.size() == 2) {
      const size_t kernel = outputs % kDepthwiseMultiple == 0 ? 1 : 0;
      return grid->ms[kernel] * outputs / grid->outputs[kernel];
    }
    const bool grouped = node.has_filters() && !is_depthwise(graph, node);
    if (!has_grid(node))
      return grid->ms[0] * step(outputs) / step(grid->outputs[0]) *
             (grouped ? 1.0 * inputs / graph.shape(node.input()).c : 1);
    return grid->at(grid->inputs.back() <= 3 ? inputs : step(inputs), step(outputs));
  };
}

LatencyTable read_latency_table(const Path& file) {
  LatencyTable table;
  read_json_file(file, "a table from 'prune profile'", kTableFormatVersion, [&](const Json& json) {
    const Labels labels = json.at("description");
    table = {naming(file.string(), [&] { return platform_from(labels); }),
             json.at("channel_multiple"), json.at("fuses_relu"), json.at("folds_batch_norm"),
             json.at("reference_ms")};
    if (const Json ms = json.value("conversion_ms", Json()); !ms.is_null())
      table.conversion_ms = std::max(ms.get<double>(), 0.0);
    for (const Json& layer : json.at("layers")) {
      const LatencyGrid& grid = table.grids[layer.at("kind")] = {
          layer.at("inputs"), layer.at("outputs"), layer.at("ms"), layer.at("algorithms")};
      if (!is_sound(grid))
        refuse("{}: the widths and times of '{}' do not make a grid", file.string(),
               layer.at("kind").get<std::string>());
    }
  });
  if (table.channel_multiple < 1 || table.channel_multiple > 1024 ||
      table.platform.runtime.empty() || table.platform.batch < 1 ||
      table.platform.batch > kMaxBatch)
    refuse("{}: it lacks its runtime, batch or channel multiple", file.string());
  return table;
}

std::string latency_table_text(const LatencyTable& table) {
  Json layers = Json::array();
  for (const auto& [key, grid] : table.grids)
    layers.push_back({{"kind", key},
                      {"inputs", grid.inputs},
                      {"outputs", grid.outputs},
                      {"ms", grid.ms},
                      {"algorithms", grid.algorithms}});
  return json_text({{"format_version", kTableFormatVersion},
                    {"description", labels_of(table.platform)},
                    {"channel_multiple", table.channel_multiple},
                    {"fuses_relu", table.fuses_relu},
                    {"folds_batch_norm", table.folds_batch_norm},
                    {"reference_ms", table.reference_ms},
                    {"conversion_ms", table.conversion_ms ? Json(*table.conversion_ms) : Json()},
                    {"layers", layers}});
}

}  // namespace prune
