#include "proto/onnx/dependence.h"

namespace prune::onnx {

void Dependence::add_shape(const NodeProto& node, const Operand& operand, bool open_batch,
                           bool open_size) {
  for (const Extent extent : {Extent::width, Extent::batch, Extent::size}) {
    Form form = operand.form;
    for (Factors& axis : form.axes) {
      for (Factor& factor : axis) {
        const bool is_outermost =
            factor.axis < kImages &&
            factor.extent * factor.stride == extents_of(operand.shape)[factor.axis];
        if (extent == Extent::batch && open_batch && factor.axis == kImages) factor.extent = 1;
        if (is_outermost && factor.axis == kChannels && extent == Extent::width) factor.extent *= 8;
        if (is_outermost && factor.axis != kChannels && extent == Extent::size && open_size)
          factor.extent = factor.extent * (5 + factor.axis) + 1;
      }
    }
    const Dims dims = form.dims();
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

bool Dependence::is_open(const std::string& name, size_t index) const {
  const auto differs = [&](Extent extent) {
    try {
      const std::vector<double> varied = varied_[static_cast<int>(extent)].at(name).values;
      return index >= varied.size() || varied[index] != constants_.at(name).values[index];
    } catch (const NotUnderstood&) {
      return true;
    }
  };
  return shapes_read_.contains(name) && (differs(Extent::batch) || differs(Extent::size));
}

std::set<ValueId> Dependence::shapes_in(const std::string& name) const {
  return shapes_read_.contains(name) ? shapes_read_.at(name) : std::set<ValueId>();
}

std::set<ValueId> Dependence::widths_in(const std::string& name) const {
  return depends_on(name, Extent::width) ? shapes_read_.at(name) : std::set<ValueId>();
}

}  // namespace prune::onnx
