#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/graph/tensor.h"

namespace prune::onnx {

/// A model that another runtime has loaded: from its inputs to its outputs, all of floats.
using Session = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;
/// Loads a model's bytes. It and its sessions throw whatever goes wrong.
using Lender = std::function<Session(const std::string&)>;

}  // namespace prune::onnx
