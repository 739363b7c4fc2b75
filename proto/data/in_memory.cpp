#include "proto/data/in_memory.h"

#include <algorithm>
#include <mutex>

#include "runtime/error.h"

namespace prune {
namespace {

class SuppliedImages final : public Dataset {
 public:
  SuppliedImages(const Shape& shape, std::function<void(int, float*)> load, std::vector<int> labels)
      : shape_(shape), load_(std::move(load)), labels_(std::move(labels)) {}

  int size() const override { return static_cast<int>(labels_.size()); }
  int label(int index) const override { return labels_[index]; }
  std::string name(int index) const override { return fmt::format("image {}", index); }

  Image image(int index, const Admit&) const override {
    Image image{shape_, std::vector<float>(shape_.size()), Image::Order::as_needed};
    {
      const std::scoped_lock lock(mutex_);
      load_(index, image.pixels.data());
    }
    if (!all_finite(image.pixels)) refuse("some of its values are not finite numbers");
    return image;
  }

 private:
  Shape shape_;
  std::function<void(int, float*)> load_;
  std::vector<int> labels_;
  mutable std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Dataset> images_in_memory(std::vector<float> values, const Shape& shape,
                                          std::vector<int> labels) {
  check_image_size(shape.c, shape.h, shape.w);
  const int64_t size = shape.size();
  const int64_t count = std::ssize(values) / size;
  if (count * size != std::ssize(values) || count > INT32_MAX)
    refuse("{} values are not a whole number of {} images", values.size(), to_string(shape));
  return images_from_callback(
      static_cast<int>(count), shape,
      [all = std::move(values), size](int index, float* image) {
        std::copy_n(&all[index * size], size, image);
      },
      std::move(labels));
}

std::unique_ptr<Dataset> images_from_callback(int count, const Shape& shape,
                                              std::function<void(int, float*)> load,
                                              std::vector<int> labels) {
  check_image_size(shape.c, shape.h, shape.w);
  if (count < 1 || !load) refuse("there are no images");
  if (labels.empty()) labels.assign(count, kNoLabel);
  if (std::ssize(labels) != count)
    refuse("there are {} labels for {} images", labels.size(), count);
  if (const int least = std::ranges::min(labels); least < kNoLabel)
    refuse("{} is not a label", least);
  return std::make_unique<SuppliedImages>(shape, std::move(load), std::move(labels));
}

}  // namespace prune
