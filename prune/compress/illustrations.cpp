#include "prune/compress/illustrations.h"

#include <algorithm>

#include "prune/evaluate/evaluate.h"
#include "prune/surgery/resize.h"

namespace prune {

std::vector<Illustration> illustrations_of(const Graph& graph, const Quality& quality,
                                           const Job& job, Device& device) {
  constexpr size_t kOfEachSort = 3;
  constexpr int kLongestSide = 440;
  const ImageSource& source = *job.test.source;
  const auto drawn = std::ranges::find_if(
      quality.outputs, [](const Quality& output) { return !output.likeness_by_image.empty(); });
  if (drawn == quality.outputs.end()) return {};
  std::vector<std::pair<float, int>> ranked;
  for (size_t i = 0; i < drawn->likeness_by_image.size(); ++i) {
    if (drawn->likeness_by_image[i] >= 0)
      ranked.emplace_back(drawn->likeness_by_image[i], job.test.images[i]);
  }
  std::ranges::sort(ranked);
  const size_t worst = std::min(kOfEachSort, ranked.size() / 2);
  const size_t typical = std::min(kOfEachSort, ranked.size() - worst);
  const size_t first_typical = std::max(worst, (ranked.size() - typical) / 2);
  std::vector<Illustration> chosen;
  std::vector<int> images;
  for (size_t k = 0; k < typical + worst; ++k) {
    const auto [agreement, image] = ranked[k < typical ? first_typical + k : k - typical];
    Tensor picture = source.picture(image, kLongestSide);
    if (!picture.has_values()) continue;
    chosen.push_back({source.name(image), std::move(picture), agreement, k >= typical});
    images.push_back(image);
  }
  if (images.empty()) return {};
  const Graph& original = job.original.graph;
  std::vector<Reading> before = readings_of(original, &Traits::is_drawn, source, images, device);
  std::vector<Reading> after =
      readings_of(comparable_with(original, graph), &Traits::is_drawn, source, images, device);
  for (size_t k = 0; k < chosen.size(); ++k) {
    chosen[k].original = std::move(before[k]);
    chosen[k].compressed = std::move(after[k]);
  }
  return chosen;
}

}  // namespace prune
