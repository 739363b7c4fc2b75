#pragma once
// QuantizeLinear and DequantizeLinear around float operators. Private to proto/.

#include "proto/onnx/constants.h"

namespace prune::onnx {

/// A layer whose weight was dequantised has its scales in this attribute.
constexpr const char* kScalesAttribute = "prune_scales";

/// Makes floats of the quantised constants, and an Identity of each other DequantizeLinear, so that
/// a QuantizeLinear stands for both. Throws InputError for any other way to quantise.
void fold_dequantisers(schema::ModelProto& model);

/// Of a QuantizeLinear or DequantizeLinear with one scale. Throws NotUnderstood.
Quantise levels_in(const NodeProto& node, const Constants& constants);

/// Takes the attribute off `source`, and gives the layer those scales.
void take_scales(NodeProto& source, Node& layer);

/// Makes the inputs and outputs that are quantised at once into bytes, with their channels last,
/// as they are between two layers of an int8 network.
void strip_conversions(schema::GraphProto& graph);

}  // namespace prune::onnx
