#include "proto/caffe/upgrade.h"

#include <map>

#include "runtime/error.h"

namespace prune::caffe {
namespace {

using V1 = schema::V1LayerParameter;

std::string current_type(V1::LayerType type) {
  const std::map<V1::LayerType, const char*> irregular{{V1::ABSVAL, "AbsVal"},
                                                       {V1::ARGMAX, "ArgMax"},
                                                       {V1::BNLL, "BNLL"},
                                                       {V1::HDF5_DATA, "HDF5Data"},
                                                       {V1::HDF5_OUTPUT, "HDF5Output"},
                                                       {V1::LRN, "LRN"},
                                                       {V1::MVN, "MVN"},
                                                       {V1::RELU, "ReLU"},
                                                       {V1::SOFTMAX_LOSS, "SoftmaxWithLoss"},
                                                       {V1::TANH, "TanH"}};
  if (irregular.contains(type)) return irregular.at(type);
  std::string name;
  bool word_starts = true;
  for (const char letter : V1::LayerType_Name(type)) {
    if (letter != '_') name += word_starts ? letter : static_cast<char>(std::tolower(letter));
    word_starts = letter == '_';
  }
  return name;
}

/// The settings messages kept their names and types from V1 on; only their numbers changed.
void copy_settings(const V1& old, Layer& layer) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  V1::GetReflection()->ListFields(old, &fields);
  for (const auto* field : fields) {
    if (!std::string_view(field->name()).ends_with("_param")) continue;
    Layer::GetReflection()
        ->MutableMessage(&layer, Layer::GetDescriptor()->FindFieldByName(field->name()))
        ->CopyFrom(V1::GetReflection()->GetMessage(old, field));
  }
}

void upgrade_v1(V1& old, Layer& layer) {
  layer.set_name(old.name());
  layer.set_type(current_type(old.type()));
  layer.mutable_bottom()->Swap(old.mutable_bottom());
  layer.mutable_top()->Swap(old.mutable_top());
  layer.mutable_include()->Swap(old.mutable_include());
  layer.mutable_exclude()->Swap(old.mutable_exclude());
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  layer.mutable_loss_weight()->Swap(old.mutable_loss_weight());
  const auto spec = [&](int i) {
    return i < layer.param_size() ? layer.mutable_param(i) : layer.add_param();
  };
  for (int i = 0; i < old.param_size(); ++i) spec(i)->set_name(old.param(i));
  for (int i = 0; i < old.blobs_lr_size(); ++i) spec(i)->set_lr_mult(old.blobs_lr(i));
  for (int i = 0; i < old.weight_decay_size(); ++i) spec(i)->set_decay_mult(old.weight_decay(i));
  for (int i = 0; i < old.blob_share_mode_size(); ++i) {
    spec(i)->set_share_mode(old.blob_share_mode(i) == V1::STRICT ? schema::ParamSpec::STRICT
                                                                 : schema::ParamSpec::PERMISSIVE);
  }
  copy_settings(old, layer);
}

template <class Settings>
void move_transformation(Settings& settings, Layer& layer) {
  if (settings.has_scale()) layer.mutable_transform_param()->set_scale(settings.scale());
  if (settings.has_mean_file())
    layer.mutable_transform_param()->set_mean_file(settings.mean_file());
  if (settings.has_crop_size())
    layer.mutable_transform_param()->set_crop_size(settings.crop_size());
  if (settings.has_mirror()) layer.mutable_transform_param()->set_mirror(settings.mirror());
  settings.clear_scale();
  settings.clear_mean_file();
  settings.clear_crop_size();
  settings.clear_mirror();
}

void upgrade_inputs(Net& net) {
  if (net.input_dim_size() > 0 && net.input_dim_size() != 4 * net.input_size()) {
    refuse("each input needs four input_dim; there are {} for {} inputs", net.input_dim_size(),
           net.input_size());
  }
  if (net.input_size() == 0) return;
  Layer& layer = *net.add_layer();
  layer.set_name("input");
  layer.set_type("Input");
  layer.mutable_top()->Swap(net.mutable_input());
  auto& shapes = *layer.mutable_input_param()->mutable_shape();
  shapes.Swap(net.mutable_input_shape());
  for (int i = 0; i < net.input_dim_size(); ++i) {
    (i % 4 == 0 ? shapes.Add() : shapes.Mutable(shapes.size() - 1))->add_dim(net.input_dim(i));
  }
  net.clear_input_dim();
  for (int i = net.layer_size() - 1; i > 0; --i) net.mutable_layer()->SwapElements(i, i - 1);
}

}  // namespace

void upgrade(Net& net) {
  if (net.layers_size() > 0 && net.layer_size() > 0)
    refuse("it mixes 'layer' with the older 'layers'");
  upgrade_v0(net);
  for (V1& old : *net.mutable_layers()) upgrade_v1(old, *net.add_layer());
  net.clear_layers();
  for (Layer& layer : *net.mutable_layer()) {
    if (layer.type() == "ConvolutionDepthwise" || layer.type() == "DepthwiseConvolution") {
      layer.set_type("Convolution");
      auto& p = *layer.mutable_convolution_param();
      if (!p.has_group()) p.set_group(p.num_output());
    }
    if (layer.has_data_param()) move_transformation(*layer.mutable_data_param(), layer);
    if (layer.has_image_data_param()) move_transformation(*layer.mutable_image_data_param(), layer);
  }
  upgrade_inputs(net);
}

}  // namespace prune::caffe
