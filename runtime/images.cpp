#include "runtime/images.h"

#include <omp.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace prune {

void in_parallel(int count, int workers, const std::function<void(int)>& work) {
  const auto do_share = [&](int worker) {
    for (int i = worker; i < count; i += workers) work(i);
  };
  std::vector<std::future<void>> others;
  for (int worker = 1; worker < workers; ++worker)
    others.push_back(std::async(std::launch::async, do_share, worker));
  do_share(0);
  for (auto& other : others) other.get();
}

int decoding_workers() { return std::clamp(omp_get_max_threads() / 2, 1, 16); }

std::vector<float> load_images(const ImageSource& source, std::span<const int> indices,
                               int workers) {
  const size_t size = source.shape().size();
  std::vector<float> values(indices.size() * size);
  in_parallel(static_cast<int>(indices.size()), workers,
              [&](int i) { source.load(indices[i], {&values[i * size], size}); });
  return values;
}

BatchReader::BatchReader(const ImageSource& source, std::vector<int> indices, int batch)
    : source_(source), indices_(std::move(indices)), batch_(batch) {}

std::span<const int> BatchReader::indices(int batch) const {
  const size_t begin = static_cast<size_t>(batch) * batch_;
  return {&indices_[begin], std::min<size_t>(batch_, indices_.size() - begin)};
}

std::vector<float> BatchReader::read(int batch) {
  const int threads = omp_get_max_threads();
  const bool prefetched = std::exchange(ahead_batch_, -1) == batch;
  std::vector<float> values =
      prefetched ? ahead_.get() : load_images(source_, indices(batch), threads);
  if (batch + 1 < batches()) {
    ahead_batch_ = batch + 1;
    ahead_ = std::async(std::launch::async, load_images, std::cref(source_), indices(batch + 1),
                        decoding_workers());
  }
  return values;
}

std::vector<int> first_indices(int count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace prune
