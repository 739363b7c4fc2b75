#include "proto/onnx/dependence.h"

namespace prune::onnx {

void Dependence::add_shape(const NodeProto& node, const Operand& operand, bool open_batch,
                           bool open_size) {
  for (const Extent extent : {Extent::width, Extent::batch, Extent::size}) {
    Dims dims = operand.dims;
    if (extent == Extent::width) dims[1] *= 8;
    if (extent == Extent::batch && open_batch) dims[0] = 1;
    for (size_t axis = 2; extent == Extent::size && open_size && axis < dims.size(); ++axis)
      dims[axis] = dims[axis] * static_cast<int64_t>(4 + axis) + 1;
    varied_[static_cast<int>(extent)].fold_shape(node, dims);
  }
  shapes_read_[node.output(0)] = {operand.value};
}

void Dependence::add(const NodeProto& node) {
  std::set<ValueId> read;
  for (const std::string& name : names_read_by(node)) {
    if (shapes_read_.contains(name))
      read.insert(shapes_read_[name].begin(), shapes_read_[name].end());
  }
  if (read.empty()) return;
  for (Constants& varied : varied_) varied.fold(node);
  for (const std::string& name : node.output()) shapes_read_[name] = read;
}

bool Dependence::depends_on(const std::string& name, Extent extent) const {
  try {
    return shapes_read_.contains(name) &&
           constants_.at(name) != varied_[static_cast<int>(extent)].at(name);
  } catch (const NotUnderstood&) {
    return true;
  }
}

std::set<ValueId> Dependence::widths_in(const std::string& name) const {
  return depends_on(name, Extent::width) ? shapes_read_.at(name) : std::set<ValueId>();
}

}  // namespace prune::onnx
