#pragma once
// Private to proto/.

#include <array>
#include <set>

#include "proto/onnx/constants.h"
#include "proto/onnx/operands.h"

namespace prune::onnx {

/// Which extents a constant was computed from. Shape arithmetic is done again as if each extent
/// were another, and what comes out differently depends on it.
class Dependence {
 public:
  enum class Extent { width, batch, size };

  /// It refers to `constants`, which must have folded each node first.
  explicit Dependence(const Constants& constants)
      : constants_(constants),
        varied_{Constants(&constants), Constants(&constants), Constants(&constants)} {}

  /// Only a batch or a size that the model leaves open can be another.
  void add_shape(const NodeProto& node, const Operand& operand, bool open_batch, bool open_size);
  void add(const NodeProto& node);

  bool depends_on(const std::string& name, Extent extent) const;
  /// Whether one entry of a list depends on the batch or the size.
  bool is_open(const std::string& name, size_t index) const;
  /// The values whose shapes went into a constant.
  std::set<ValueId> shapes_in(const std::string& name) const;

  /// The same, if it depends on a width.
  std::set<ValueId> widths_in(const std::string& name) const;

 private:
  const Constants& constants_;
  std::array<Constants, 3> varied_;                       ///< By extent.
  std::map<std::string, std::set<ValueId>> shapes_read_;  ///< By constant.
};

}  // namespace prune::onnx
