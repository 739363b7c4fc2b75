#include <map>

#include "proto/caffe/upgrade.h"
#include "runtime/error.h"

namespace prune::caffe {
namespace {

using V0 = schema::V0LayerParameter;
using V1 = schema::V1LayerParameter;

V1::LayerType v1_type(const V0& old) {
  const std::map<std::string, V1::LayerType> renamed{{"conv", V1::CONVOLUTION},
                                                     {"images", V1::IMAGE_DATA},
                                                     {"innerproduct", V1::INNER_PRODUCT},
                                                     {"pool", V1::POOLING}};
  if (renamed.contains(old.type())) return renamed.at(old.type());
  std::string upper = old.type();
  for (char& letter : upper)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  V1::LayerType type{};
  if (!V1::LayerType_Parse(upper, &type))
    refuse("layer '{}': Caffe's V0 syntax has no type '{}'", old.name(), old.type());
  return type;
}

template <class Settings>
void copy_weight_settings(const V0& old, Settings& p) {
  p.set_num_output(old.num_output());
  if (old.has_biasterm()) p.set_bias_term(old.biasterm());
  if (old.has_weight_filler()) *p.mutable_weight_filler() = old.weight_filler();
  if (old.has_bias_filler()) *p.mutable_bias_filler() = old.bias_filler();
}

template <class Settings>
void copy_source(const V0& old, Settings& p, V1& layer) {
  p.set_source(old.source());
  p.set_batch_size(old.batchsize());
  if constexpr (requires { p.rand_skip(); }) {
    if (old.has_rand_skip()) p.set_rand_skip(old.rand_skip());
  }
  auto& transform = *layer.mutable_transform_param();
  if (old.has_scale()) transform.set_scale(old.scale());
  if (old.has_meanfile()) transform.set_mean_file(old.meanfile());
  if (old.has_cropsize()) transform.set_crop_size(old.cropsize());
  if (old.has_mirror()) transform.set_mirror(old.mirror());
}

/// V0 had one message of settings for all types.
void spread_settings(const V0& old, V1& layer) {
  switch (layer.type()) {
    case V1::CONVOLUTION: {
      auto& p = *layer.mutable_convolution_param();
      copy_weight_settings(old, p);
      p.add_kernel_size(old.kernelsize());
      if (old.has_stride()) p.add_stride(old.stride());
      if (old.has_pad()) p.add_pad(old.pad());
      if (old.has_group()) p.set_group(old.group());
      break;
    }
    case V1::POOLING: {
      auto& p = *layer.mutable_pooling_param();
      p.set_pool(static_cast<schema::PoolingParameter::PoolMethod>(old.pool()));
      p.set_kernel_size(old.kernelsize());
      p.set_stride(old.stride());
      if (old.has_pad()) p.set_pad(old.pad());
      break;
    }
    case V1::LRN: {
      auto& p = *layer.mutable_lrn_param();
      p.set_local_size(old.local_size());
      p.set_alpha(old.alpha());
      p.set_beta(old.beta());
      p.set_k(old.k());
      break;
    }
    case V1::IMAGE_DATA: {
      auto& p = *layer.mutable_image_data_param();
      copy_source(old, p, layer);
      p.set_shuffle(old.shuffle_images());
      p.set_new_height(old.new_height());
      p.set_new_width(old.new_width());
      break;
    }
    case V1::INNER_PRODUCT: copy_weight_settings(old, *layer.mutable_inner_product_param()); break;
    case V1::DATA: copy_source(old, *layer.mutable_data_param(), layer); break;
    case V1::WINDOW_DATA: copy_source(old, *layer.mutable_window_data_param(), layer); break;
    case V1::DROPOUT: layer.mutable_dropout_param()->set_dropout_ratio(old.dropout_ratio()); break;
    case V1::CONCAT: layer.mutable_concat_param()->set_concat_dim(old.concat_dim()); break;
    default: break;
  }
}

}  // namespace

void upgrade_v0(Net& net) {
  // Padding was a layer of its own. By its top: the blob that it read, and its pad.
  std::map<std::string, std::pair<std::string, uint32_t>> paddings;
  google::protobuf::RepeatedPtrField<V1> layers;
  for (V1& layer : *net.mutable_layers()) {
    if (layer.has_layer()) {
      V0 old;
      old.Swap(layer.mutable_layer());
      layer.clear_layer();
      if (old.type() == "padding" && layer.bottom_size() == 1 && layer.top_size() == 1) {
        paddings[layer.top(0)] = {layer.bottom(0), old.pad()};
        continue;
      }
      layer.set_name(old.name());
      layer.set_type(v1_type(old));
      for (std::string& bottom : *layer.mutable_bottom()) {
        if (!paddings.contains(bottom)) continue;
        if (layer.type() != V1::CONVOLUTION && layer.type() != V1::POOLING)
          refuse("layer '{}': only a convolution or a pooling layer can follow padding",
                 old.name());
        old.set_pad(paddings.at(bottom).second);
        bottom = paddings.at(bottom).first;
      }
      layer.mutable_blobs()->Swap(old.mutable_blobs());
      layer.mutable_blobs_lr()->Swap(old.mutable_blobs_lr());
      layer.mutable_weight_decay()->Swap(old.mutable_weight_decay());
      spread_settings(old, layer);
    }
    for (const std::string& top : layer.top()) paddings.erase(top);
    layers.Add()->Swap(&layer);
  }
  net.mutable_layers()->Swap(&layers);
}

}  // namespace prune::caffe
