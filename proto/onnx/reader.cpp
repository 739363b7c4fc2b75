// Nodes that compute on the images move into the graph. The rest of the model stays behind as the
// graph's source: constants, shape arithmetic, and nodes that only see a value another way.

#include "proto/onnx/reader.h"

#include <algorithm>

#include "proto/onnx/graph_builder.h"
#include "proto/onnx/local_functions.h"
#include "proto/onnx/qdq.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

constexpr int kOldestOpset = 7;
constexpr int kMaxNodes = 10 * kMaxLayers;

void require_readable(const schema::ModelProto& model) {
  if (opset_of(model) < kOldestOpset)
    refuse("its opset is {}; convert it to {} or later with onnx.version_converter",
           opset_of(model), kOldestOpset);
  if (model.graph().node_size() > kMaxNodes) refuse("it is over the limit of {} nodes", kMaxNodes);
}

/// The standard asks that each node follow those that it reads, but runtimes do not, and converters
/// to float16 put their casts last.
void sort_nodes(schema::GraphProto& graph) {
  std::map<std::string, int> writers;
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& name : graph.node(index).output()) writers.try_emplace(name, index);
  }
  writers.erase("");
  enum class State { unseen, waiting, placed };
  std::vector<State> states(graph.node_size());
  google::protobuf::RepeatedPtrField<NodeProto> sorted;
  std::vector<int> stack = first_indices(graph.node_size());
  std::ranges::reverse(stack);
  while (!stack.empty()) {
    const int index = stack.back();
    if (states[index] != State::unseen) {
      stack.pop_back();
      if (std::exchange(states[index], State::placed) == State::waiting)
        sorted.Add()->Swap(graph.mutable_node(index));
      continue;
    }
    states[index] = State::waiting;
    for (const std::string& name : names_read_by(graph.node(index))) {
      const auto writer = writers.find(name);
      if (writer != writers.end() && states[writer->second] == State::unseen)
        stack.push_back(writer->second);
    }
  }
  graph.mutable_node()->Swap(&sorted);
}

/// Removes the nodes that moved, and the constants that only became their parameters.
void keep_the_rest(schema::GraphProto& model, const std::set<int>& taken, const Graph& graph) {
  std::set<std::string> needed;
  const auto note = [&](const NodeProto& node) {
    for (const std::string& name : names_read_by(node)) needed.insert(name);
  };
  for (const auto& output : model.output()) needed.insert(output.name());
  for (const Node& node : graph.nodes) note(from_source<NodeProto>(node.source));
  google::protobuf::RepeatedPtrField<NodeProto> nodes;
  for (int index = model.node_size(); index-- > 0;) {
    NodeProto& node = *model.mutable_node(index);
    if (taken.contains(index) ||
        std::none_of(node.output().begin(), node.output().end(),
                     [&](const std::string& name) { return needed.contains(name); }))
      continue;
    note(node);
    nodes.Add()->Swap(&node);
  }
  std::reverse(nodes.begin(), nodes.end());
  model.mutable_node()->Swap(&nodes);
  std::set<std::string> stored;
  for (const TensorProto& tensor : model.initializer()) stored.insert(tensor.name());
  auto& inputs = *model.mutable_input();
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const auto& input) { return stored.contains(input.name()); }),
               inputs.end());
  auto& tensors = *model.mutable_initializer();
  tensors.erase(
      std::remove_if(tensors.begin(), tensors.end(),
                     [&](const TensorProto& tensor) { return !needed.contains(tensor.name()); }),
      tensors.end());
}

}  // namespace

Graph read_model(const InputFile& file, const std::function<Shape(const Shape&)>& settle,
                 const ReadOptions& options) {
  const std::string path = file.path.string();
  schema::ModelProto model = read_model_file(file, options.data_files);
  std::vector<DeclaredInput> inputs = naming(path, [&] {
    inline_functions(model, kMaxNodes);
    require_readable(model);
    sort_nodes(*model.mutable_graph());
    fold_dequantisers(model);
    std::vector<DeclaredInput> declared = declared_inputs(model.graph());
    if (declared.empty() || declared[0].dims.empty() || declared[0].dims.size() > 5)
      refuse("its first input should have a batch and up to four more axes");
    return declared;
  });
  for (const auto& entry : model.metadata_props()) {
    if (options.metadata != nullptr) (*options.metadata)[entry.key()] = entry.value();
  }
  const Shape shape = settle(inputs[0].shape());
  BuiltGraph built = naming(path, [&] { return build_graph(model, inputs, shape, options); });
  keep_the_rest(*model.mutable_graph(), built.taken, built.graph);
  note_operands(built.operands, *model.mutable_graph());
  built.graph.source = std::make_shared<std::string>(model.SerializePartialAsString());
  return std::move(built.graph);
}

}  // namespace prune::onnx
