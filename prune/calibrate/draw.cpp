#include "prune/calibrate/draw.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"
#include "runtime/random.h"
#include "runtime/threads.h"

namespace prune {

Drawn usable_images(const ImageSource& images, std::span<const int> indices, int count, Log& log) {
  constexpr int kAtOnce = 64;
  constexpr int kMostNamed = 20;
  const size_t tolerated = std::max<size_t>(2, std::min<size_t>(count, indices.size()) / 20);
  std::vector<int> usable;
  std::vector<std::string> faults;
  std::map<int, std::string> by_image;
  std::map<int, float> peaks;
  Random hash(0);
  while (!indices.empty() && std::ssize(usable) < count && faults.size() <= tolerated) {
    std::vector<std::string> causes(
        std::min<int64_t>({kAtOnce, std::ssize(indices), count - std::ssize(usable)}));
    std::vector<std::string> checksums(causes.size());
    std::vector<float> own_peaks(causes.size());
    in_parallel(static_cast<int>(causes.size()), std::min(pool_size(), 8), [&](int i) {
      try {
        std::vector<float> values(images.shape().size());
        images.load(indices[i], values);
        for (const float value : values) own_peaks[i] = std::max(own_peaks[i], std::abs(value));
        checksums[i] =
            checksum_of({reinterpret_cast<const char*>(values.data()), 4 * values.size()});
      } catch (const InputError& error) {
        causes[i] = error.what();
      }
    });
    for (size_t i = 0; i < causes.size(); ++i)
      causes[i].empty() ? usable.push_back(indices[i]) : faults.push_back(causes[i]);
    for (size_t i = 0; i < causes.size(); ++i)
      hash = hash.fork(by_image[indices[i]] = checksums[i]);
    for (size_t i = 0; i < causes.size(); ++i) peaks[indices[i]] = own_peaks[i];
    indices = indices.subspan(causes.size());
  }
  if (faults.empty()) return {usable, hash.next(), by_image, peaks};
  const std::string tally =
      fmt::format("{} of {} images", faults.size(), faults.size() + usable.size());
  if (usable.empty() || faults.size() > tolerated)
    refuse("{} cannot be used. The first is {}", tally, faults.front());
  for (size_t i = 0; i < std::min<size_t>(faults.size(), kMostNamed); ++i)
    log.warn("skipping " + faults[i]);
  log.warn(tally + " were skipped");
  return {usable, hash.next(), by_image, peaks};
}

void drop_wild_images(Drawn& drawn, const ImageSource& images, Log& log) {
  constexpr float kMostExcess = 10;
  std::vector<float> peaks;
  peaks.reserve(drawn.indices.size());
  for (const int image : drawn.indices) peaks.push_back(drawn.peaks.at(image));
  std::ranges::sort(peaks);
  const float usual = peaks[peaks.size() * 9 / 10];
  const auto is_wild = [&](int image) {
    return usual > 0 && drawn.peaks.at(image) > kMostExcess * usual;
  };
  const auto first = std::ranges::find_if(drawn.indices, is_wild);
  if (first == drawn.indices.end()) return;
  const std::string example =
      fmt::format("{} reaches {:g}", images.name(*first), drawn.peaks.at(*first));
  log.warn(
      fmt::format("calibration leaves out {} of its images: {}, and nine in ten stay within {:.3g}",
                  std::erase_if(drawn.indices, is_wild), example, usual));
}

Drawn draw_images(const ImageSource& images, int count, Context& context) {
  return usable_images(images,
                       Random(context.seed).fork("images").choose(images.size(), images.size()),
                       count, context.log);
}

}  // namespace prune
