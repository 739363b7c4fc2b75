#pragma once
// How a detector lays its anchors out in its outputs. To add a layout, write its function in a file
// of its own, and list that in layout.cpp.

#include <functional>

#include "runtime/annotations.h"
#include "runtime/graph/graph.h"

namespace prune {

/// One number of a value.
struct Entry {
  ValueId value;
  int64_t offset;
};

/// Where it lay before any nodes that only move numbers.
Entry first_place_of(const Graph& graph, Entry entry);

/// A value that leaves the network, which the file gives as a matrix.
class OutputTable {
 public:
  /// What last did anything to a number but move it.
  enum class Origin { layer, sigmoid, softmax, arithmetic };

  /// None if it has more than two axes for an image. It refers to `graph`.
  static std::optional<OutputTable> of(const Graph& graph, ValueId value);

  OutputTable turned() const;
  /// Where an entry lies among the value's numbers.
  int64_t at(int row, int column) const;
  /// Of the first row.
  Origin origin(int column) const;
  bool is_probability(int column) const {
    return origin(column) == Origin::sigmoid || origin(column) == Origin::softmax;
  }
  /// How many columns from this one on have the same origin.
  int alike_from(int column) const;

  ValueId value = -1;
  int rows = 1;
  int columns = 1;

 private:
  const Graph* graph_ = nullptr;
  std::vector<int64_t> row_offsets_{0};
  std::vector<int64_t> column_offsets_{0};
};

/// Some neighbouring columns of a table.
struct Columns {
  OutputTable table;
  int first;
  int count;
};

/// Anchors, a row for each.
struct Anchors {
  Columns box;
  Columns scores;  ///< Of the classes, without any for the background.
  std::optional<Columns> objectness{};

  /// Whatever follows a row's box and classes: keypoints, an angle, or the weights of a mask.
  Columns extras() const {
    const int first = scores.first + scores.count;
    const bool follow = box.table.value == scores.table.value && box.first < scores.first;
    return {scores.table, first, follow ? scores.table.columns - first : 0};
  }
};

/// A detector's outputs, as one layout reads them.
struct Head {
  std::vector<Anchors> levels;
  /// From an anchor's number and its box's columns, in pixels or in fractions of the input. With
  /// none, the columns are corners, or a centre and a size, and their numbers show which.
  std::function<Box(int anchor, std::span<const float>)> box;
  bool is_certain;  ///< Whether the graph leaves no doubt that it has this layout.
};

/// A place on a grid of one stride.
struct Cell {
  float x;
  float y;
  float stride;
};

/// The cells of the usual strides, if that makes `count`. The finest come first, each row by row.
std::optional<std::vector<Cell>> cells_of(const Shape& input, int count);
std::vector<Cell> cells_at(const Shape& input, int stride);

Box from_centre_and_size(int anchor, std::span<const float> numbers);

// Each gives none unless some of the tables fit.
std::optional<Head> as_yolox(const std::vector<OutputTable>& tables, const Shape& input);
std::optional<Head> as_yolov5(const std::vector<OutputTable>& tables, const Shape& input);
std::optional<Head> as_yolov8(const std::vector<OutputTable>& tables, const Shape& input);
std::optional<Head> as_ssd(const std::vector<OutputTable>& tables, const Shape& input);
std::optional<Head> as_nanodet(const std::vector<OutputTable>& tables, const Shape& input);

/// The numbers of each keypoint, 2 or 3, if that is what these extras are, and otherwise 0.
int keypoint_size(const Graph& graph, const Columns& extras);

std::vector<std::string> layout_names();

/// The head that the layout of this name finds among these values.
std::optional<Head> head_in(const std::string& layout, const Graph& graph,
                            const std::vector<ValueId>& values);

}  // namespace prune
