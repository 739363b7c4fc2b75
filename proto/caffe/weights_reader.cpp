#include <algorithm>
#include <map>

#include "proto/caffe/layers.h"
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

/// Each stored layer serves one node, and layers of one name match in order.
class StoredLayers {
 public:
  explicit StoredLayers(Net& net) : net_(net) {
    for (int index = 0; index < net.layer_size(); ++index) {
      if (net.layer(index).blobs_size() > 0) by_name_.emplace(net.layer(index).name(), index);
    }
  }

  /// Its place in the file, or -1, and its blobs. Those are freed, so that a model is not held
  /// twice.
  std::pair<int, std::vector<Tensor>> take(const std::string& name, const std::string& first_name) {
    const std::string& key = by_name_.contains(name) ? name : first_name;
    if (!by_name_.contains(key)) return {-1, {}};
    const int index = by_name_.extract(by_name_.lower_bound(key)).mapped();
    std::vector<Tensor> blobs;
    for (const auto& blob : net_.layer(index).blobs()) blobs.push_back(to_tensor(blob));
    Layer().Swap(net_.mutable_layer(index));
    return {index, std::move(blobs)};
  }

 private:
  Net& net_;
  std::multimap<std::string, int> by_name_;
};

void take_blobs(const std::vector<Tensor>& blobs, Node& node) {
  if (blobs.size() != node.parameters.size())
    refuse("the prototxt needs {} blobs, but the file has {}", node.parameters.size(),
           blobs.size());
  for (size_t i = 0; i < blobs.size(); ++i) {
    Tensor& tensor = node.parameters[i].tensor;
    tensor = fit_blob(blobs[i], tensor.dims(), i == 0 && is_transposed(node));
  }
  if (node.is<BatchNorm>() && !all_finite(channel_affine(node).factor))
    refuse("its variance is negative");
}

/// By node. A shared blob is one, so as in Caffe, all its layers get the last that the file gives.
std::vector<std::vector<Tensor>> blobs_for(const Graph& graph, Net& net) {
  StoredLayers stored(net);
  std::vector<std::vector<Tensor>> blobs(graph.nodes.size());
  std::vector<Layer> layers;
  std::map<std::string, std::pair<int, Tensor>> shared;
  for (size_t k = 0; k < blobs.size(); ++k) {
    const Node& node = graph.nodes[k];
    const Layer& layer = layers.emplace_back(from_source<Layer>(node.source));
    if (is_runnable(graph, node) && node.parameters.empty()) continue;
    int place = -1;
    std::tie(place, blobs[k]) = naming(fmt::format("layer '{}'", node.name),
                                       [&] { return stored.take(node.name, layer.name()); });
    for (int i = 0; i < std::min<int64_t>(layer.param_size(), std::ssize(blobs[k])); ++i) {
      auto& latest = shared[layer.param(i).name()];
      if (place >= latest.first) latest = {place, blobs[k][i]};
    }
  }
  shared.erase("");
  for (size_t k = 0; k < blobs.size(); ++k) {
    std::vector<Tensor>& own = blobs[k];
    const bool is_absent = own.empty();
    if (is_absent) own.resize(graph.nodes[k].parameters.size());
    for (int i = 0; i < std::min<int64_t>(layers[k].param_size(), std::ssize(own)); ++i) {
      const auto latest = shared.find(layers[k].param(i).name());
      if (latest != shared.end() && (is_absent || own[i].dims() == latest->second.second.dims()))
        own[i] = latest->second.second;
    }
    if (is_absent && !std::ranges::all_of(own, &Tensor::has_values)) own.clear();
  }
  return blobs;
}

}  // namespace

void read_weights(const InputFile& file, Graph& graph, Missing missing) {
  Net net;
  read_binary_message(file, "caffemodel", net);
  naming(file.path.string(), [&] {
    net.clear_input();
    net.clear_input_dim();
    upgrade(net);
    std::vector<std::vector<Tensor>> all = blobs_for(graph, net);
    for (size_t k = 0; k < all.size(); ++k) {
      Node& node = graph.nodes[k];
      const std::vector<Tensor> blobs = std::move(all[k]);
      if (!is_runnable(graph, node)) {
        // It will be written back.
        if (!blobs.empty()) node.parameters.resize(blobs.size());
        for (size_t i = 0; i < blobs.size(); ++i) node.parameters[i].tensor = blobs[i];
      } else if (!node.parameters.empty() && !(blobs.empty() && missing == Missing::allowed)) {
        naming(fmt::format("layer '{}'", node.name), [&] {
          if (blobs.empty())
            refuse("the file has no weights for it; is it another model's, or cut short?");
          take_blobs(blobs, node);
        });
      }
    }
  });
}

}  // namespace prune::caffe
