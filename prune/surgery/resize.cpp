#include "prune/surgery/resize.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "prune/surgery/anchors.h"
#include "prune/surgery/attention.h"
#include "prune/surgery/names.h"
#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool has_same_map(const Shape& a, const Shape& b) { return a.h == b.h && a.w == b.w; }

bool covers_its_input(const Pooling& op, const Shape& input) {
  const auto covers = [](const WindowAxis& axis, int extent) {
    return axis.size == extent && axis.pad == 0 && axis.end_pad() == 0;
  };
  return covers(op.window.y, input.h) && covers(op.window.x, input.w);
}

/// Whether it names no row or column but by its distance from an edge.
bool suits_any_size(const Slice::Range& range, int extent) {
  return range.parts > 1 || (range.begin <= range.step && (range.end < 0 || range.end >= extent));
}

/// It then gives as many for an input of any size.
bool ends_by_choosing_boxes(const Graph& graph) {
  return !graph.detection_layout.empty() && std::ranges::any_of(graph.nodes, [](const Node& node) {
    const auto* op = node.as<Opaque>();
    return op != nullptr && (op->type == "TopK" || op->type == "NonMaxSuppression");
  });
}

/// Empty if nothing ties the node to the size of the map that it reads, which was and now is so.
std::string tie_of(const Graph& graph, const Node& node, const Shape& was, const Shape& now) {
  if (!is_runnable(graph, node)) return "it cannot be run, and may need maps of this size";
  if (node.is<Flatten>() || node.is<Dense>())
    return fmt::format("it flattens a map of {}", to_string(was));
  for (int axis = 0; axis < 3; ++axis) {
    const int extent = extents_of(was)[axis];
    if (extent != extents_of(now)[axis] &&
        ((node.is<Slice>() && !suits_any_size(node.as<Slice>()->axes[axis], extent)) ||
         (node.is<Pick>() && node.as<Pick>()->axis == axis)))
      return "it picks fixed rows or columns";
  }

  return "";
}

/// Makes each bound count from its nearer edge, as those of a class token and of a roll do.
void anchor_to_edges(Slice& op, const Shape& was, const Shape& now) {
  for (const int axis : {kRows, kColumns}) {
    const int extent = extents_of(was)[axis];
    if (extent == extents_of(now)[axis] || op.axes[axis].parts > 1) continue;
    for (int* bound : {&op.axes[axis].begin, &op.axes[axis].end}) {
      if (*bound < extent && 2 * *bound > extent) *bound -= extent;
    }
  }
}

/// If the node adds a position embedding to the grid of patches, or to a list that ends with that
/// grid, resamples it for the smaller one. The tokens before the grid keep theirs.
void resample_positions(const Graph& before, Graph& after, int index) {
  const auto earlier = std::views::reverse(std::span(before.nodes).first(index));
  const auto patches = std::ranges::find_if(earlier, [&](const Node& node) {
    return node.is<Convolution>() && before.shape(node.output()).h > 1;
  });
  if (patches == earlier.end() || !before.nodes[index].is<Eltwise>()) return;
  const Shape& grid = before.shape(patches->output());
  const Shape& coarse = after.shape(patches->output());
  for (const ValueId input : before.nodes[index].inputs) {
    const Shape& was = before.shape(input);
    const int producer = after.producer(input);
    if (producer < 0 || !after.nodes[producer].is<Literal>() || was.c != grid.c ||
        (was != grid && (was.h > 1 || was.w < grid.area())))
      continue;
    const Resize op{.mode = Resize::Mode::cubic,
                    .size = {coarse.h, coarse.w},
                    .cubic_coefficient = -0.5F,
                    .excludes_outside = true,
                    .antialias = true};
    const AxisMap rows = resizing_map(op, kRows, grid.h, coarse.h);
    const AxisMap columns = resizing_map(op, kColumns, grid.w, coarse.w);
    const int64_t leading = was.area() - grid.area();
    const int64_t length = leading + coarse.area();
    Tensor& values = std::get<Literal>(after.nodes[producer].op).values;
    Tensor fewer(was == grid ? Dims{was.c, coarse.h, coarse.w} : Dims{was.c, 1, length});
    for (int c = 0; c < was.c; ++c) {
      const auto from = values.values().subspan(c * was.area(), was.area());
      const auto to = fewer.mutable_values().subspan(c * length, length);
      std::ranges::copy(from.first(leading), to.begin());
      resample(from.subspan(leading), {1, grid.h, grid.w}, rows, columns, to.subspan(leading));
    }
    values = fewer;
    infer_node_shapes(after, after.nodes[producer]);
  }
}

/// Whether the model gives an output's rows and columns as they are.
bool is_given_as_map(const Value& output) {
  return !output.form || std::ranges::all_of(std::array{kRows, kColumns}, [&](int axis) {
    return extents_of(output.shape)[axis] == 1 ||
           output.form->axis_that_is(axis, output.shape) >= 0;
  });
}

[[noreturn]] void refuse_reshaped(const Value& output) {
  refuse("'{}' ties the input's size: it is reshaped on its way out", output.name);
}

/// A decoder resizes to the size of an earlier map, and must go on doing so.
std::array<int, 2> size_to_match(const Graph& before, const Graph& after, int index) {
  const Shape& wanted = before.shape(before.nodes[index].output());
  ValueId like = has_same_map(wanted, before.shape(before.inputs[0])) ? before.inputs[0] : -1;
  for (const Node& earlier : std::span(before.nodes).first(index)) {
    if (has_same_map(wanted, before.shape(earlier.output()))) like = earlier.output();
  }
  if (like < 0) return {wanted.h, wanted.w};
  return {after.shape(like).h, after.shape(like).w};
}

/// Rounded up, since runtimes round the product down.
float scale_between(int from, int to) {
  const float scale = static_cast<float>(to) / static_cast<float>(from);
  return double{scale} * from < to ? std::nextafter(scale, 2 * scale) : scale;
}

/// By scales, which need no nodes to work out the batch, and so leave every shape easy to infer.
Node resize_node(Graph& graph, const std::string& name, ValueId from, ValueId to) {
  Resize op;
  op.scale = {scale_between(graph.shape(from).h, graph.shape(to).h),
              scale_between(graph.shape(from).w, graph.shape(to).w)};
  return {unused_name(graph, name), op, {from}, {to}};
}

/// Makes `value` have `shape` again, from a new value that its producer writes.
void restore(Graph& graph, ValueId value, const Shape& shape) {
  const int index = graph.producer(value);
  const std::string name = graph.values[value].name;
  const ValueId small = graph.add_value(unused_name(graph, name + "_small"), graph.shape(value));
  graph.nodes[index].outputs = {small};
  graph.values[value].shape = shape;
  graph.nodes.insert(graph.nodes.begin() + index + 1,
                     resize_node(graph, name + "_enlarge", small, value));
}

/// Puts a Slice in front that makes `middle`, and gives the larger value that it reads.
ValueId surround(Graph& graph, ValueId middle, const std::string& name, double zoom) {
  const Shape inner = graph.shape(middle);
  const Shape outer = zoomed(inner, zoom);
  if (outer == inner) return middle;
  const ValueId whole = graph.add_value(unused_name(graph, name + "_zoomed"), outer);
  const int top = (outer.h - inner.h) / 2;
  const int left = (outer.w - inner.w) / 2;
  const Slice op{{{{}, {top, top + inner.h}, {left, left + inner.w}}}};
  graph.nodes.insert(graph.nodes.begin(),
                     Node{unused_name(graph, name + "_middle"), op, {whole}, {middle}});
  return whole;
}

}  // namespace

Shape zoomed(const Shape& shape, double zoom) {
  const auto widened = [&](int extent) {
    return extent + 2 * static_cast<int>(std::lround(extent * (zoom - 1) / 2));
  };
  return {shape.c, widened(shape.h), widened(shape.w)};
}

Graph resized(const Graph& graph, const Shape& input) {
  if (graph.fed > 1) refuse("the model has several inputs, whose sizes may be tied");
  Graph result = graph;
  result.values[graph.inputs.front()].shape = input;
  const bool has_tokens = is_transformer(graph);
  AnchorTracker anchors(graph, result, has_tokens);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    Node& node = result.nodes[index];
    const auto changed = std::ranges::find_if(
        node.inputs, [&](ValueId value) { return graph.shape(value) != result.shape(value); });
    if (changed == node.inputs.end()) continue;
    const Shape& was = graph.shape(*changed);
    if (!is_runnable(graph, node) && ends_by_choosing_boxes(graph)) {
      if (const std::string tie = anchors.tie_in_tail(node); !tie.empty())
        refuse("layer '{}' ties the input's size: {}", node.name, tie);
      continue;
    }
    if (auto* slice = std::get_if<Slice>(&node.op); slice != nullptr && has_tokens) {
      anchor_to_edges(*slice, was, result.shape(*changed));
    } else if (const std::string tie = tie_of(graph, node, was, result.shape(*changed));
               !tie.empty()) {
      refuse("layer '{}' ties the input's size: {}", node.name, tie);
    }
    if (has_tokens) resample_positions(graph, result, index);
    if (auto* pooling = std::get_if<Pooling>(&node.op); pooling && covers_its_input(*pooling, was))
      *pooling = {pooling->kind, {}, true};
    if (auto* resize = std::get_if<Resize>(&node.op); resize && resize->size[0] > 0)
      resize->size = size_to_match(graph, result, index);
    // A file may work these out from the input's size, and would then differ from what is measured.
    if (node.is<Pooling>() || node.is<Resize>() || node.is<Pad>() || node.is<Slice>())
      node.source_op.reset();
    naming(fmt::format("layer '{}' ties the input's size", node.name),
           [&] { anchors.adapt(index); });
  }
  anchors.adapt_forms();
  return result;
}

void require_plain_maps(const Graph& graph, const Graph& small) {
  const bool has_tokens = is_transformer(graph);
  for (const Node& node : has_tokens ? std::span<const Node>() : graph.nodes) {
    if (node.is<Rearrange>() && graph.shape(node.input()) != small.shape(node.input()))
      refuse("layer '{}' ties the input's size: it reshapes a map of {}", node.name,
             to_string(graph.shape(node.input())));
    if (node.is<Literal>() && graph.shape(node.output()) != small.shape(node.output()))
      refuse("layer '{}' ties the input's size: it is a constant of {}", node.name,
             to_string(graph.shape(node.output())));
  }
  for (const ValueId output : graph.outputs) {
    if (graph.shape(output) == small.shape(output)) continue;
    if (has_tokens && graph.shape(output).h == 1)
      refuse("'{}' ties the input's size: it is a list of tokens", graph.values[output].name);
    if (!is_given_as_map(graph.values[output])) refuse_reshaped(graph.values[output]);
  }
}

bool freezes_a_size(const Graph& graph, const Shape& input) {
  const Graph small = resized(graph, input);
  return std::ranges::any_of(small.nodes, [&](const Node& node) {
    const auto* resize = node.as<Resize>();
    const auto* slice = node.as<Slice>();
    const bool names_places = (resize != nullptr && resize->size[0] > 0) || node.is<Pad>() ||
                              (slice != nullptr && (slice->axes[kRows] != Slice::Range{} ||
                                                    slice->axes[kColumns] != Slice::Range{}));
    return names_places && graph.shape(node.input()) != small.shape(node.input());
  });
}

bool takes_any_size(const Graph& graph) {
  // From the smallest that can be shrunk, through every remainder of the usual strides.
  constexpr int kLargestTried = 34;
  const Shape& full = graph.shape(graph.inputs.front());
  try {
    for (int side = 2; side <= kLargestTried; ++side) {
      const Graph other = resized(graph, {full.c, std::min(side, full.h), std::min(side, full.w)});
      if (std::ranges::any_of(graph.outputs, [&](ValueId value) {
            return other.shape(value) != graph.shape(value);
          }))
        return false;
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

Graph in_place_of(const Graph& original, Graph graph, double zoom) {
  const ValueId input = graph.inputs.front();
  const Shape& full = original.shape(original.inputs.front());
  if (graph.shape(input) == full) return graph;
  const std::string name = graph.values[input].name;
  const ValueId small = graph.add_value(unused_name(graph, name + "_small"), graph.shape(input));
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, input, small);
  graph.values[input].shape = full;
  const ValueId shrunk = surround(graph, small, name, zoom);
  graph.nodes.insert(graph.nodes.begin(), resize_node(graph, name + "_shrink", input, shrunk));
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    const ValueId output = graph.outputs[k];
    const Shape& shape = original.shape(original.outputs[k]);
    if (graph.shape(output) == shape) continue;
    // Scores are interpolated, and not their probabilities.
    const Node& last = graph.nodes[graph.producer(output)];
    const bool closes = (last.is_class_softmax() ||
                         (last.is_sigmoid() && graph.values[output].meaning == Meaning::masks)) &&
                        graph.consumers(last.input()).size() == 1 &&
                        graph.consumers(output).empty();
    const ValueId answer = closes ? last.input() : output;
    if (graph.shape(answer) != shape) restore(graph, answer, shape);
    graph.values[output].shape = shape;
    if (graph.consumers(output).empty()) continue;
    // Later layers go on at the lower resolution.
    const ValueId inner = graph.nodes[graph.producer(answer)].input();
    for (Node& node : graph.nodes) std::ranges::replace(node.inputs, output, inner);
  }
  return graph;
}

int head_of(const Graph& graph) {
  int index = static_cast<int>(graph.nodes.size());
  while (index > 0 && graph.shape(graph.nodes[index - 1].output()).area() <= 1) --index;
  return index;
}

}  // namespace prune
