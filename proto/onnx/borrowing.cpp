#include "proto/onnx/borrowing.h"

#include <algorithm>

#include "runtime/graph/shapes.h"
#include "runtime/random.h"

namespace prune::onnx {
namespace {

void store(const Constant& constant, const std::string& name, schema::GraphProto& graph) {
  TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(is_floating(constant.type) ? TensorProto::FLOAT : constant.type);
  tensor.mutable_dims()->Add(constant.dims.begin(), constant.dims.end());
  if (is_floating(constant.type)) {
    for (const double value : constant.values) tensor.add_float_data(static_cast<float>(value));
    return;
  }
  for (const int64_t value : constant.integers())
    constant.type == TensorProto::INT64 ? tensor.add_int64_data(value)
                                        : tensor.add_int32_data(static_cast<int32_t>(value));
}

/// The node as a model of its own, in float, with inputs of any size.
std::string lone_model(Translation& t, const schema::ModelProto& whole) {
  schema::ModelProto model;
  model.set_ir_version(std::max<int64_t>(whole.ir_version(), 4));
  *model.mutable_opset_import() = whole.opset_import();
  *model.mutable_functions() = whole.functions();
  schema::GraphProto& graph = *model.mutable_graph();
  graph.set_name("node");
  NodeProto node = t.node;
  for (int i = 0; i < node.input_size(); ++i) {
    if (!t.has_input(i)) continue;
    const std::string name = *node.mutable_input(i) = "input" + std::to_string(i);
    if (!t.is_value(i)) {
      store(t.constants.at(t.node.input(i)), name, graph);
      continue;
    }
    schema::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    input.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::FLOAT);
    if (is_floating(t.view(i).type)) continue;
    set_integer(*graph.add_node() = make_node("Cast", {name}, name + "_cast"), "to",
                t.view(i).type);
    node.set_input(i, name + "_cast");
  }
  for (int i = 0; i < node.output_size(); ++i) {
    require(!node.output(i).empty(), "it leaves an output out");
    graph.add_output()->set_name(*node.mutable_output(i) = "output" + std::to_string(i));
  }
  *graph.add_node() = std::move(node);
  return model.SerializePartialAsString();
}

/// The first image is the same for any number of them. Most functions are defined between 0 and 1.
std::vector<Tensor> trial_inputs(const std::vector<Dims>& extents, int images, uint64_t seed) {
  std::vector<Tensor> inputs;
  for (Dims dims : extents) {
    if (images > 1) dims[0] = images;
    Random random = Random(seed).fork(inputs.size());
    for (float& value : inputs.emplace_back(dims).mutable_values())
      value = 0.1F + 0.8F * random.uniform();
  }
  return inputs;
}

/// The dimensions of each output, for one image.
std::vector<Dims> tried(const Session& session, const std::vector<Dims>& extents, bool has_batch) {
  const std::vector<Tensor> first = session(trial_inputs(extents, 1, 0));
  const std::vector<Tensor> again = session(trial_inputs(extents, has_batch ? 2 : 1, 0));
  const std::vector<Tensor> other = session(trial_inputs(extents, 1, 1));
  std::vector<Dims> outputs;
  for (size_t i = 0; i < first.size(); ++i) {
    Dims dims = outputs.emplace_back(first[i].dims());
    require(first[i].size() > 0 && other[i].dims() == dims,
            "the size of its output depends on the image");
    require(!has_batch || (!dims.empty() && std::exchange(dims[0], 2) == 1),
            "it works across the batch");
    require(again[i].dims() == dims &&
                relative_error(again[i].values().first(first[i].size()), first[i].values()) < 1e-4,
            "it is random, or works across the batch");
  }
  return outputs;
}

}  // namespace

void borrow(Translation& t, const Opaque& description, const schema::ModelProto& model,
            const Lender& lender) {
  Borrowed op{description.type, description.reason, description.may_multiply, {}, {}, {}};
  std::vector<Operand> inputs;
  std::vector<Dims> extents;
  for (int i = 0; i < t.node.input_size(); ++i) {
    if (!t.is_value(i)) continue;
    const Operand& x = inputs.emplace_back(t.placed(i, placement_in_order(t.view(i).rank())));
    require(t.batch == 1 || (x.rank() > 0 && x.form.axes[0] == Factors{{kImages, t.batch}}),
            "its first axis is not the batch");
    extents.push_back(extents_per_image(x.form));
    op.inputs.push_back(x.shape);
  }
  Session session;
  std::vector<Dims> outputs;
  try {
    session = lender(lone_model(t, model));
    outputs = tried(session, extents, t.batch != 1);
  } catch (const std::exception& failure) {
    throw NotUnderstood(failure.what());
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    Dims& dims = outputs[index];
    require(element_count(dims) <= kMaxTensorElements, "a tensor of its is too large");
    std::array<int, 3> sizes{1, 1, 1};
    for (int axis = 0; axis < std::ssize(dims); ++axis)
      sizes[place_of(placement_in_order(dims.size()), axis)] *= static_cast<int>(dims[axis]);
    op.output = {sizes[0], sizes[1], sizes[2]};
    op.run =
        std::make_shared<Borrowed::Run>([=](const std::vector<std::span<const float>>& values) {
          std::vector<Tensor> tensors;
          tensors.reserve(values.size());
          for (const std::span<const float> one : values)
            tensors.emplace_back(extents[tensors.size()], std::vector(one.begin(), one.end()));
          const Tensor output = session(tensors)[index];
          return std::vector(output.values().begin(), output.values().end());
        });
    Operand y = t.add(op, inputs);
    if (t.batch != 1) dims[0] = t.batch;
    y.form = *Form::channels_first(t.batch, y.shape).reshaped(dims);
    const auto typed = std::ranges::find_if(inputs, is_floating, &Operand::type);
    y.type = typed != inputs.end() ? typed->type : TensorProto::FLOAT;
    t.give(y);
  }
}

}  // namespace prune::onnx
