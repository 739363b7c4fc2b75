#pragma once
// Settings that are allowed, and are nearly always mistakes.

#include "proto/data/image.h"
#include "prune/inputs/model.h"

namespace prune {

/// `given` is the user's preprocessing, and `first` an image before it.
Warnings doubts_of_pixels(const std::optional<Preprocess>& given, const Image& first,
                          const Model& model);

/// `folders`, in `data`, give the labels for a model of so many classes.
Warnings doubts_of_labels(const std::vector<std::string>& folders, const Path& data, int classes);

}  // namespace prune
