#pragma once

#include "prune/context/context.h"
#include "prune/images.h"
#include "prune/inputs/description.h"
#include "prune/inputs/model.h"
#include "runtime/images.h"

namespace prune {

inline bool is_for_no_named_input(const std::vector<InputData>& data) {
  return data.size() == 1 && data[0].input.empty();
}

/// Those of a source's `data` and `data_by_input`, or of the two for testing.
Images open_data(const Path& path, const std::vector<InputData>& by_input,
                 const std::optional<Preprocess>& preprocess, const Model& model, Split split);
/// The reverse, for several inputs.
std::vector<InputData> input_data_of(const Images& images);

/// The images as the model's inputs. It warns of what suggests wrong pixels or wrong labels.
std::shared_ptr<const ImageSource> as_inputs(const Images& images, const Model& model,
                                             Context& context);

/// The same, with no boxes or masks and no warnings.
std::shared_ptr<const ImageSource> as_bare_inputs(const Images& images, const Model& model,
                                                  const Context& context);

/// The files that `as_inputs` reads for them.
std::vector<Path> files_of(const Images& images, const Model& model);

/// Whose data layer says how to feed both. A pruned deploy file has none, so it is the baseline's,
/// as it is for a detector that takes a smaller input.
const Model& feeder_of(const Model& model, const Model& baseline);

/// From the data, for a model that does not declare it.
Shape guess_input_shape(const Model::Contents& model);

/// Whether they are pictures in colour, which a crop or a mirror leaves as likely as they were.
/// Grey ones are mostly text, digits or scans, and an array may hold anything.
bool are_photographs(const Images& images, const Model& model);

}  // namespace prune
