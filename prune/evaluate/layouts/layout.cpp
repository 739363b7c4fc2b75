#include "prune/evaluate/layouts/layout.h"

#include <algorithm>

#include "prune/labels/metadata.h"
#include "runtime/graph/resampling.h"

namespace prune {
namespace {

constexpr std::array kLayouts{std::pair{"yolox", &as_yolox}, std::pair{"yolov5", &as_yolov5},
                              std::pair{"yolov8", &as_yolov8}, std::pair{"ssd", &as_ssd},
                              std::pair{"nanodet", &as_nanodet}};

/// A channel, a row and a column.
using Place = std::array<int64_t, 3>;

Place place_at(int64_t offset, const Shape& shape) {
  return {offset / shape.area(), offset / shape.w % shape.h, offset % shape.w};
}

/// Where a node that only moves numbers took this one from. None for any other node.
std::optional<std::pair<ValueId, Place>> moved_from(const Graph& graph, const Node& node,
                                                    Place place) {
  const Shape& input = graph.shape(node.input());
  if (const auto* concat = node.as<Concat>()) {
    auto part = node.inputs.begin();
    while (place[concat->axis] >= extents_of(graph.shape(*part))[concat->axis])
      place[concat->axis] -= extents_of(graph.shape(*part++))[concat->axis];
    return {{*part, place}};
  }
  if (const auto* slice = node.as<Slice>()) {
    for (int axis = 0; axis < 3; ++axis) {
      const Slice::Range range = resolved(slice->axes[axis], extents_of(input)[axis]);
      place[axis] = range.begin + place[axis] * range.step;
    }
  } else if (const auto* pick = node.as<Pick>()) {
    place[pick->axis] = pick->indices[place[pick->axis]];
  } else if (const auto* op = node.as<Rearrange>()) {
    int64_t offset = 0;
    for (int axis = 0; axis < 3; ++axis)
      offset += offsets_of(op->axes[axis], {input.area(), input.w, 1})[place[axis]];
    place = place_at(offset, input);
  } else if (node.is<Flatten>()) {
    place = place_at(place[kChannels], input);
  } else if (!node.is<Quantise>()) {
    return std::nullopt;
  }
  return {{node.input(), place}};
}

/// The value that a graph takes apart for its own NMS, or its choice of the best boxes.
ValueId whole_of(const Graph& graph, ValueId part) {
  if (graph.is_output(part)) return part;
  for (int index = 0; (index = graph.producer(part)) >= 0; part = graph.nodes[index].input()) {
    const Node& node = graph.nodes[index];
    if (!node.is<Slice>() && !node.is<Rearrange>() && !node.is<Reduce>() && !node.is<Pick>()) break;
  }
  return part;
}

}  // namespace

std::optional<OutputTable> OutputTable::of(const Graph& graph, ValueId value) {
  const Shape& shape = graph.shape(value);
  OutputTable table;
  table.value = value;
  table.graph_ = &graph;
  int axes = 0;
  const Form form = graph.values[value].form.value_or(Form::channels_first(1, shape));
  for (const Factors& axis : form.axes) {
    std::vector<int64_t> offsets = offsets_of(axis, {shape.area(), shape.w, 1});
    if (offsets.size() == 1) continue;
    if (++axes > 2) return std::nullopt;
    (axes == 1 ? table.rows : table.columns) = static_cast<int>(offsets.size());
    (axes == 1 ? table.row_offsets_ : table.column_offsets_) = std::move(offsets);
  }
  return table;
}

OutputTable OutputTable::turned() const {
  OutputTable other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.row_offsets_, other.column_offsets_);
  return other;
}

int64_t OutputTable::at(int row, int column) const {
  return row_offsets_[row] + column_offsets_[column];
}

Entry first_place_of(const Graph& graph, Entry entry) {
  std::pair<ValueId, Place> number{entry.value, place_at(entry.offset, graph.shape(entry.value))};
  for (int index = 0; (index = graph.producer(number.first)) >= 0;) {
    const auto source = moved_from(graph, graph.nodes[index], number.second);
    if (!source) break;
    number = *source;
  }
  const auto [value, place] = number;
  return {value, (place[kChannels] * graph.shape(value).h + place[kRows]) * graph.shape(value).w +
                     place[kColumns]};
}

OutputTable::Origin OutputTable::origin(int column) const {
  const int index = graph_->producer(first_place_of(*graph_, {value, at(0, column)}).value);
  if (index < 0) return Origin::arithmetic;
  const Node& node = graph_->nodes[index];
  if (node.is_sigmoid()) return Origin::sigmoid;
  if (node.is<Softmax>() && !node.as<Softmax>()->logarithm) return Origin::softmax;
  return node.has_filters() || node.is<Scale>() ? Origin::layer : Origin::arithmetic;
}

int OutputTable::alike_from(int column) const {
  const Origin first = origin(column);
  int end = column + 1;
  while (end < columns && origin(end) == first) ++end;
  return end - column;
}

std::vector<Cell> cells_at(const Shape& input, int stride) {
  std::vector<Cell> cells;
  for (int y = 0; y * stride < input.h; ++y) {
    for (int x = 0; x * stride < input.w; ++x)
      cells.push_back({static_cast<float>(x), static_cast<float>(y), static_cast<float>(stride)});
  }
  return cells;
}

std::optional<std::vector<Cell>> cells_of(const Shape& input, int count) {
  for (const auto& [finest, coarsest] : {std::pair{8, 32}, {8, 64}, {4, 32}, {16, 32}, {8, 128}}) {
    std::vector<Cell> cells;
    for (int stride = finest; stride <= coarsest; stride *= 2)
      std::ranges::copy(cells_at(input, stride), std::back_inserter(cells));
    if (std::ssize(cells) == count) return cells;
  }
  return std::nullopt;
}

Box from_centre_and_size(int /*anchor*/, std::span<const float> numbers) {
  return Box::around(numbers[0], numbers[1], numbers[2], numbers[3]);
}

int keypoint_size(const Graph& graph, const Columns& extras) {
  const auto holds_prototypes = [&](ValueId output) {
    const Shape& shape = graph.shape(output);
    return shape.c == extras.count && std::min(shape.h, shape.w) > 1;
  };
  if (extras.count < 2 || std::ranges::any_of(graph.outputs, holds_prototypes)) return 0;
  // The third is how likely the point is to be visible.
  if (extras.count % 3 == 0 &&
      (extras.count % 2 == 1 || extras.table.is_probability(extras.first + 2)))
    return 3;
  return extras.count % 2 == 0 ? 2 : 0;
}

std::vector<std::string> layout_names() {
  std::vector<std::string> names;
  names.reserve(kLayouts.size());
  for (const auto& layout : kLayouts) names.emplace_back(layout.first);
  return names;
}

std::optional<Head> head_in(const std::string& layout, const Graph& graph,
                            const std::vector<ValueId>& values) {
  // Only their metadata makes it sure that such a value has the layout of its parts.
  const bool looks_behind = layout == "yolov8" && !task_of(graph).empty();
  std::vector<OutputTable> tables;
  for (const ValueId value : values) {
    if (std::optional<OutputTable> table =
            OutputTable::of(graph, looks_behind ? whole_of(graph, value) : value))
      tables.push_back(std::move(*table));
  }
  for (const auto& [name, read] : kLayouts) {
    if (name != layout || tables.empty()) continue;
    std::optional<Head> head = read(tables, graph.shape(graph.inputs.front()));
    if (head && looks_behind && !graph.is_output(head->levels[0].box.table.value))
      head->box = nullptr;
    return head;
  }
  return std::nullopt;
}

}  // namespace prune
