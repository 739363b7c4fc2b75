#pragma once

#include "proto/files.h"
#include "prune/model.h"

namespace prune {

/// The names of all that save_model can write for this stem, the definition first, and then
/// `others`.
std::vector<std::string> model_files(Format format, const std::string& stem,
                                     std::vector<std::string> others = {});

/// Writes STEM.onnx, or else STEM.prototxt, its weights, and STEM_train_val.prototxt if the
/// original had such layers.
Warnings save_model(const Model& model, Format format, const Path& stem);

}  // namespace prune
