#include "runtime/images.h"

#include <algorithm>
#include <utility>

#include "runtime/threads.h"

namespace prune {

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
  const bool prefetched = std::exchange(ahead_batch_, -1) == batch;
  std::vector<float> values =
      prefetched ? ahead_.get() : load_images(source_, indices(batch), pool_size());
  if (batch + 1 < batches()) {
    ahead_batch_ = batch + 1;
    ahead_ = in_background(
        [this, batch] { return load_images(source_, indices(batch + 1), decoding_workers()); });
  }
  return values;
}

}  // namespace prune
