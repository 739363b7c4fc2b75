#include <algorithm>

#include "proto/caffe/layers.h"
#include "proto/caffe/net_graph.h"
#include "runtime/execution.h"

namespace prune::caffe {
namespace {

DataLayer describe_data_layer(const Layer& layer) {
  const auto& transform = layer.transform_param();
  const auto& list = layer.image_data_param();
  const bool listed = layer.has_image_data_param();
  DataLayer data{layer.name(),
                 listed ? list.source() : layer.data_param().source(),
                 list.root_folder(),
                 static_cast<int>(listed ? list.batch_size() : layer.data_param().batch_size()),
                 {},
                 list.shuffle(),
                 transform.mirror(),
                 layer.top_size() > 1 ? layer.top(1) : ""};
  Preprocess& preprocess = data.preprocess;
  if (transform.force_gray() || !list.is_color()) {
    preprocess.color = Color::gray;
  } else if (transform.force_color() || listed) {
    preprocess.color = Color::bgr;
  }
  preprocess.stretch_height = static_cast<int>(list.new_height());
  preprocess.stretch_width = static_cast<int>(list.new_width());
  preprocess.crop = static_cast<int>(transform.crop_size());
  preprocess.mean.assign(transform.mean_value().begin(), transform.mean_value().end());
  preprocess.mean_file = transform.mean_file();
  preprocess.std = {1 / transform.scale()};
  preprocess.like_caffe = true;
  return data;
}

}  // namespace

int declared_batch(const Graph& graph) {
  const Net net = net_of(graph);
  int64_t batch = 1;
  for (const Layer& layer : net.layer()) {
    if (role_of(layer) != Role::source) continue;
    const auto& shapes =
        layer.has_input_param() ? layer.input_param().shape() : layer.dummy_data_param().shape();
    batch = !shapes.empty() && !shapes[0].dim().empty() ? shapes[0].dim(0)
                                                        : describe_data_layer(layer).batch;
    if (is_active(net, layer, schema::TRAIN)) break;
  }
  return static_cast<int>(std::clamp<int64_t>(batch, 1, kMaxBatch));
}

std::optional<DataLayer> find_data_layer(const Graph& graph, Phase phase) {
  const Net net = net_of(graph);
  for (const Layer& layer : net.layer()) {
    const bool reads_data =
        layer.has_data_param() || layer.has_image_data_param() || layer.has_transform_param();
    if (role_of(layer) == Role::source && reads_data && is_active(net, layer, to_schema(phase)))
      return describe_data_layer(layer);
  }
  return std::nullopt;
}

}  // namespace prune::caffe
