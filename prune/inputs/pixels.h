#pragma once

#include "proto/data/dataset.h"
#include "prune/context/log.h"
#include "prune/inputs/model.h"

namespace prune {

/// The steps that the user gave, or else the data layer's.
Preprocess preprocess_of(const std::optional<Preprocess>& given, const Model::Contents& model);

/// The same, in the model's own colours, and with a mean and std that suit the range of these
/// images. Throws InputError if they cannot be meant for them.
Preprocess preprocess_for(const Dataset& dataset, std::optional<Preprocess> given,
                          const Model::Contents& model, const Shape& input, int64_t memory,
                          Log& log);

}  // namespace prune
