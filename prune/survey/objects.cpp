#include "prune/survey/objects.h"

#include "prune/evaluate/evaluate.h"

namespace prune {

Calibration attending_to_objects(Calibration calibration, const Graph& graph) {
  constexpr double kMostMacs = 3e12;
  constexpr float kLeastScore = 0.05F;
  calibration.objects = nullptr;
  if (!answers_of(graph).any(&Traits::is_sparse)) return calibration;
  std::vector<int> images = calibration.with_variants(
      calibration.own_images(), calibration.with_variants_within(kMostMacs, graph).most_variants);
  images.insert(images.end(), calibration.held_out.begin(), calibration.held_out.end());
  const Stage stage(calibration.context.log, "Detect", 1);
  std::vector<Reading> readings = readings_of(graph, &Traits::is_sparse, calibration.variants,
                                              images, *calibration.context.device);
  ObjectsByVariant objects;
  for (size_t i = 0; i < images.size(); ++i) {
    std::erase_if(readings[i].objects, [&](const Object& one) { return one.score < kLeastScore; });
    objects[images[i]] = std::move(readings[i].objects);
  }
  calibration.objects = std::make_shared<const ObjectsByVariant>(std::move(objects));
  return calibration;
}

}  // namespace prune
