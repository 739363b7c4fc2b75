#include "proto/onnx/writer.h"

#include "proto/onnx/graph_writer.h"
#include "proto/onnx/opsets.h"
#include "proto/onnx/qdq.h"
#include "proto/onnx/spelling.h"
#include "runtime/error.h"

namespace prune::onnx {
namespace {

std::string bytes_of(const schema::ModelProto& model) {
  if (model.ByteSizeLong() > kMaxFileBytes)
    refuse("the model is over ONNX's limit of 2 GiB for one file: save it to a folder instead");
  return model.SerializePartialAsString();
}

/// Corrects the fixed extents, and with `fixes_size`, gives the symbolic ones but the batch too.
/// Returns whether any changed.
bool redeclare(schema::ValueInfoProto& info, const Operand& was, const Value& now,
               bool fixes_size) {
  const std::optional<Form> form = adapted(was, now);
  if (!form || info.type().tensor_type().shape().dim_size() != std::ssize(form->axes)) return false;
  bool has_changed = false;
  for (int axis = 0; axis < std::ssize(form->axes); ++axis) {
    auto& dim = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
    const int64_t extent = form->dims()[axis];
    if (form->moves(axis, kImages) || !(dim.dim_value() > 0 || fixes_size)) continue;
    has_changed |= dim.dim_value() != extent;
    dim.set_dim_value(extent);
  }
  return has_changed;
}

void redeclare_inputs(const Graph& graph, const std::map<std::string, Operand>& operands,
                      schema::ModelProto& model) {
  for (auto& input : *model.mutable_graph()->mutable_input()) {
    const Operand& operand = operands.at(input.name());
    const Shape& shape = graph.shape(operand.value);
    const bool is_first = operand.value == graph.inputs.front();
    const bool has_changed = redeclare(input, operand, graph.values[operand.value],
                                       is_first && !graph.has_open_size && operand.rank() > 2);
    if (!is_first || !(has_changed || shape != operand.shape)) continue;
    for (auto& entry : *model.mutable_metadata_props()) {
      if (entry.key() == kImageSizeKey) entry.set_value(fmt::format("[{}, {}]", shape.h, shape.w));
      constexpr std::string_view kDynamic = "'dynamic': True";
      if (const size_t at = entry.value().find(kDynamic);
          entry.key() == kExportKey && !graph.has_open_size && at != std::string::npos)
        entry.mutable_value()->replace(at, kDynamic.size(), "'dynamic': False");
    }
  }
}

void declare(const Named& named, schema::ValueInfoProto& info) {
  info.set_name(named.name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  for (const int64_t extent : named.form.dims()) {
    auto& dim = *type.mutable_shape()->add_dim();
    type.shape().dim_size() == 1 ? dim.set_dim_param("batch") : dim.set_dim_value(extent);
  }
}

schema::ModelProto rewritten(const Graph& graph) {
  auto model = from_source<schema::ModelProto>(*graph.source);
  const std::map<std::string, Operand> operands = take_operands(*model.mutable_graph());
  const bool is_raised = graph.opset < kInt8Opset && graph.is_quantised();
  for (auto& opset : *model.mutable_opset_import()) {
    if (is_raised && is_standard_domain(opset.domain())) opset.set_version(kInt8Opset);
  }
  model = write_graph(graph, std::move(model), operands).model;
  if (is_raised) respell_for_int8_opset(*model.mutable_graph());
  for (auto& entry : *model.mutable_metadata_props()) {
    if (graph.metadata.contains(entry.key())) entry.set_value(graph.metadata.at(entry.key()));
  }
  redeclare_inputs(graph, operands, model);
  auto value = graph.outputs.rbegin();
  for (auto& output : *model.mutable_graph()->mutable_output()) {
    if (operands.contains(output.name()))
      redeclare(output, operands.at(output.name()), graph.values[*value++], false);
  }
  // Before this version, every initializer had to be an input too.
  model.set_ir_version(std::max<int64_t>(model.ir_version(), is_raised ? 7 : 4));
  return model;
}

schema::ModelProto exported(const Graph& graph) {
  schema::ModelProto empty;
  empty.set_ir_version(7);
  empty.set_producer_name("prune");
  empty.add_opset_import()->set_version(kOwnOpset);
  WrittenGraph written = write_graph(graph, std::move(empty), {});
  schema::GraphProto& body = *written.model.mutable_graph();
  body.set_name(graph.name.empty() ? "network" : graph.name);
  for (const ValueId value : graph.inputs) declare(written.named[value], *body.add_input());
  for (auto value = graph.outputs.rbegin(); value != graph.outputs.rend(); ++value)
    declare(written.named[*value], *body.add_output());
  return std::move(written.model);
}

schema::ModelProto model_of(const Graph& graph) {
  return graph.opset > 0 ? rewritten(graph) : exported(graph);
}

/// Small tensors stay, since shape inference reads some of them.
void move_weights_out(schema::GraphProto& graph, const Path& file) {
  constexpr size_t kFewestBytes = 1024;
  constexpr size_t kPage = 4096;  // Runtimes map a tensor that starts on one.
  FileWriter writer(file);
  size_t offset = 0;
  for (TensorProto& tensor : *graph.mutable_initializer()) {
    const size_t length = tensor.raw_data().size();
    if (length < kFewestBytes) continue;
    const std::string padding((kPage - length % kPage) % kPage, '\0');
    writer.write(tensor.raw_data());
    writer.write(padding);
    tensor.clear_raw_data();
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", file.filename().string()},
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(length)}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    offset += length + padding.size();
  }
  writer.commit();
}

}  // namespace

std::string rewritten_model(const Graph& graph) { return bytes_of(rewritten(graph)); }

std::string exported_model(const Graph& graph) { return bytes_of(exported(graph)); }

std::string exported_int8_layer(const Graph& graph) {
  schema::ModelProto model = exported(graph);
  strip_conversions(*model.mutable_graph());
  return bytes_of(model);
}

std::string obstacle_to_int8(const Graph& graph) {
  auto model = from_source<schema::ModelProto>(*graph.source);
  for (const auto& [name, operand] : take_operands(*model.mutable_graph())) {
    if (operand.type == TensorProto::FLOAT16)
      return "the model computes in float16, so give its float form";
  }
  for (const Node& node : graph.nodes) {
    if ((node.is<Opaque>() || node.is<Borrowed>()) &&
        changes_meaning(from_source<NodeProto>(node.source), graph.opset))
      return fmt::format(
          "it needs opset {}, and layer '{}' cannot be raised to that: convert the model first",
          kInt8Opset, node.name);
  }
  for (const NodeProto& helper : model.graph().node()) {
    if (changes_meaning(helper, graph.opset))
      return fmt::format(
          "it needs opset {}, and '{}' cannot be raised to that: convert the model first",
          kInt8Opset, name_of(helper));
  }
  return "";
}

void save_model(const Graph& graph, const Path& file, int64_t most_bytes) {
  schema::ModelProto model = model_of(graph);
  if (static_cast<int64_t>(model.ByteSizeLong()) > most_bytes)
    move_weights_out(*model.mutable_graph(), file.string() + ".data");
  write_file(file, bytes_of(model));
}

int64_t saved_bytes(const Graph& graph) {
  return static_cast<int64_t>(model_of(graph).ByteSizeLong());
}

std::optional<std::vector<Dims>> input_dimensions(const Graph& graph, int batch) {
  auto model = from_source<schema::ModelProto>(*graph.source);
  const std::map<std::string, Operand> operands = take_operands(*model.mutable_graph());
  std::vector<Dims> all;
  for (const auto& input : model.graph().input()) {
    const Operand& operand = operands.at(input.name());
    const std::optional<Form> form = adapted(operand, graph.values[operand.value]);
    if (!operand.shape.known() || !form || (form->images() != batch && form->images() != kAnyBatch))
      return std::nullopt;
    all.push_back(form->dims());
    all.back()[0] = batch;
  }
  return all;
}

}  // namespace prune::onnx
