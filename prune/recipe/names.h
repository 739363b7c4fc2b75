#pragma once
// How recipes spell each enumeration, in the order of its values.

#include <string>
#include <vector>

#include "prune/recipe.h"

namespace prune {

inline const std::vector<std::string> kColorNames{"rgb", "bgr", "gray"};
inline const std::vector<std::string> kSelectionNames{"greedy", "lasso", "magnitude"};
inline const std::vector<std::string> kTargetNames{"macs", "parameters", "latency", "max_drop"};
inline const std::vector<std::string> kEffortNames{"quick", "normal", "thorough"};
inline const std::vector<std::string> kRefitNames{"changed", "all"};
inline const std::vector<std::string> kPrecisionNames{"fp32", "fp16"};
inline const std::vector<std::string> kInputNames{"keep", "shrink", "auto"};
inline const std::vector<std::string> kMeaningNames{"auto",  "scores", "values",     "detections",
                                                    "masks", "tags",   "embeddings", "keypoints"};
inline const std::vector<std::string> kInterpolationNames{"bilinear", "bicubic"};
inline const std::vector<std::string> kRuntimeNames{
    "auto", "native", "cuda", "caffe", "onnxruntime", "openvino", "tensorrt", "command"};
inline const std::vector<std::string> kProcessorNames{"any", "avx2", "vnni", "arm64"};
inline const std::vector<std::string> kProviderNames{"cpu", "cuda", "tensorrt"};
inline const std::vector<std::string> kAlignmentNames{"corner", "centre"};

inline const std::vector<std::pair<std::string, bool Methods::*>> kMethodNames{
    {"spatial", &Methods::spatial}, {"channel", &Methods::channel},
    {"prune", &Methods::prune},     {"resolution", &Methods::resolution},
    {"depth", &Methods::depth},     {"int8", &Methods::int8},
    {"tokens", &Methods::tokens}};

inline const std::vector<std::string> kRecipeKeys{
    "format_version", "model",      "weights",    "data",     "test_data",   "input_shape",
    "preprocess",     "target",     "methods",    "select",   "refit",       "weighted",
    "swaps",          "relu_aware", "fold",       "round_to", "calibration", "seed",
    "layers",         "finetune",   "outputs",    "timing",   "resolution",  "input",
    "remove",         "zoom",       "detections", "labels",   "int8",        "precision",
    "gpu_profile",    "effort",     "classes",    "tokens",   "bound",       "validation_data"};

}  // namespace prune
