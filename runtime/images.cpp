#include "runtime/images.h"

#include <algorithm>
#include <utility>

#include "runtime/threads.h"

namespace prune {
namespace {

class JoinedImages final : public ImageSource {
 public:
  explicit JoinedImages(std::vector<std::shared_ptr<const ImageSource>> sources)
      : sources_(std::move(sources)) {
    for (const auto& source : sources_) shape_.c += static_cast<int>(source->shape().size());
  }

  int size() const override { return sources_[0]->size(); }
  Shape shape() const override { return shape_; }
  int label(int index) const override { return sources_[0]->label(index); }

  /// Inputs need not be pictures of the same scene, so none is varied.
  void load_varied(int index, const Variation& /*variation*/,
                   std::span<float> values) const override {
    for (const auto& source : sources_) {
      source->load(index, values.first(source->shape().size()));
      values = values.subspan(source->shape().size());
    }
  }

  int64_t working_bytes() const override {
    int64_t bytes = 0;
    for (const auto& source : sources_) bytes += source->working_bytes();
    return bytes;
  }

 private:
  std::vector<std::shared_ptr<const ImageSource>> sources_;
  Shape shape_{0, 1, 1};
};

}  // namespace

std::shared_ptr<const ImageSource> joined(std::vector<std::shared_ptr<const ImageSource>> sources) {
  return std::make_shared<JoinedImages>(std::move(sources));
}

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
