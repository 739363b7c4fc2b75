#pragma once

#include "prune/context/context.h"
#include "prune/images.h"
#include "prune/inputs/model.h"

namespace prune {

/// The model, with each output that nobody has described taken for what its numbers resemble on a
/// few of the images, as `feeder` prepares them. Of `test_images`, only the sort of their labels
/// counts.
Model recognised(const Model& model, const Images& images, const std::optional<Images>& test_images,
                 const Model& feeder, Context& context);

/// `model`, with its outputs taken for what those of `other` are. Both came from one network.
Model with_meanings_of(const Graph& other, const Model& model);

}  // namespace prune
