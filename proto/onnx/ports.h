#pragma once

#include <map>

#include "proto/files.h"
#include "runtime/graph/graph.h"

namespace prune::onnx {

/// An input or an output, as a file declares it.
struct Port {
  std::string name;
  int type;
  Dims dims;  ///< 0 is symbolic.
};

/// Where a file holds one of its graph's values. A symbolic batch is 1 in the form.
struct Holder {
  ValueId value;
  size_t port;
  Form form;
};

/// A model's file, ready for another runtime.
struct Ports {
  std::string model;  ///< Its bytes, with any external data taken in.
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::map<std::string, std::string> metadata{};
  std::vector<Holder> fed{};  ///< In the order of the graph's fed inputs.
  /// The values that were wanted, or for one that the file has no tensor for, those that it comes
  /// from. A port beyond `outputs` is one of `more_outputs`.
  std::vector<Holder> given{};
  /// Appended to `model`, these bytes make outputs of the inner tensors among those.
  std::string more_outputs{};
};

/// `graph` was read from `file`.
Ports ports_of(const InputFile& file, const Graph& graph, const std::vector<ValueId>& wanted);

}  // namespace prune::onnx
