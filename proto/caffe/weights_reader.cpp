#include <algorithm>

#include "proto/caffe/reader.h"
#include "proto/caffe/upgrade.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune::caffe {
namespace {

/// Old files pad every shape to four dimensions.
Dims without_leading_ones(Dims dims) {
  dims.erase(dims.begin(),
             std::find_if(dims.begin(), dims.end(), [](int64_t dim) { return dim != 1; }));
  return dims;
}

Tensor fit_blob(const Tensor& stored, const Dims& dims, bool is_transposed) {
  const Dims expected = is_transposed ? Dims{dims[1], dims[0]} : dims;
  if (without_leading_ones(stored.dims()) != without_leading_ones(expected)) {
    refuse("the prototxt needs a blob of {}, but the file has {}", to_string(expected),
           to_string(stored.dims()));
  }
  if (!all_finite(stored.values())) refuse("its weights contain NaN or infinity");
  return is_transposed ? transposed(stored.reshaped(expected)) : stored.reshaped(dims);
}

/// For a layer that cannot be run, and will be written back.
void keep_blobs(Layer& stored, Node& node) {
  node.parameters.resize(stored.blobs_size());
  for (int i = 0; i < stored.blobs_size(); ++i)
    node.parameters[i].tensor = to_tensor(stored.blobs(i));
  Layer().Swap(&stored);
}

void take_blobs(Layer& stored, Node& node) {
  if (stored.blobs_size() != std::ssize(node.parameters)) {
    refuse("the prototxt needs {} blobs, but the file has {}", node.parameters.size(),
           stored.blobs_size());
  }
  const bool is_transposed =
      node.is<Dense>() && from_source<Layer>(node.source).inner_product_param().transpose();
  for (int i = 0; i < stored.blobs_size(); ++i) {
    Tensor& tensor = node.parameters[i].tensor;
    tensor = fit_blob(to_tensor(stored.blobs(i)), tensor.dims(), is_transposed && i == 0);
  }
  Layer().Swap(&stored);  // Frees it, so that a large model is not held twice.
  if (node.is<BatchNorm>() && !all_finite(channel_affine(node).factor))
    refuse("its variance is negative");
}

}  // namespace

void read_weights(const InputFile& file, Graph& graph, Missing missing) {
  const Path& path = file.path;
  Net net;
  read_binary_message(file, "caffemodel", net);
  std::string place = path.string();
  try {
    net.clear_input();
    net.clear_input_dim();
    upgrade(net);
    auto& layers = *net.mutable_layer();
    for (Node& node : graph.nodes) {
      const bool runs = is_runnable(graph, node);
      if (runs && node.parameters.empty()) continue;
      place = fmt::format("{}: layer '{}'", path.string(), node.name);
      // A layer that is taken is emptied, so layers of one name match in order.
      const std::string first_name = from_source<Layer>(node.source).name();
      const auto stored = std::find_if(layers.begin(), layers.end(), [&](const Layer& layer) {
        return (layer.name() == node.name || layer.name() == first_name) && layer.blobs_size() > 0;
      });
      if (!runs) {
        if (stored != layers.end()) keep_blobs(*stored, node);
        continue;
      }
      if (stored == layers.end() && missing == Missing::allowed) continue;
      if (stored == layers.end())
        refuse("the file has no weights for it; is it another model's, or cut short?");
      take_blobs(*stored, node);
    }
  } catch (const InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

}  // namespace prune::caffe
