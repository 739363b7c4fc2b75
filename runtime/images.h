#pragma once

#include <array>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/annotations.h"
#include "runtime/graph/tensor.h"

namespace prune {

constexpr int kNoLabel = -1;

/// How training varies an image.
struct Variation {
  /// Where the crop lies, down and across, from 0 to below 1. With none, it is central.
  std::optional<std::array<float, 2>> crop{};
  bool mirror = false;
};

/// Numbered network inputs. Several threads may call it at once.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  virtual int size() const = 0;
  virtual Shape shape() const = 0;
  virtual int label(int index) const = 0;
  /// Writes shape().size() floats. Throws InputError, naming the image, if it cannot.
  virtual void load_varied(int index, const Variation& variation,
                           std::span<float> values) const = 0;
  /// The most memory that loading takes, going by the images that were loaded so far.
  virtual int64_t working_bytes() const { return 0; }
  void load(int index, std::span<float> values) const { load_varied(index, {}, values); }

  /// Where the whole picture lies in the input: inside it if it is letterboxed, beyond it if
  /// cropped.
  virtual Box frame(int /*index*/) const { return {}; }
  /// The same pictures, letterboxed into another shape. Null if they are not letterboxed.
  virtual std::unique_ptr<ImageSource> letterboxed_at(const Shape& /*shape*/) const {
    return nullptr;
  }
  /// For people to look at: red, green and blue from 0 to 255, with at most this side. Without
  /// values if there is no such picture.
  virtual Tensor picture(int /*index*/, int /*longest*/) const { return {}; }
  virtual std::string name(int index) const { return std::to_string(index); }

  std::shared_ptr<const Annotations> annotations;  ///< Null without any.
};

/// Each image is a vector of the values that every source has for it, in turn. The sources are
/// equally many images, and the labels are the first's.
std::shared_ptr<const ImageSource> joined(std::vector<std::shared_ptr<const ImageSource>> sources);

/// The images at `indices`, one after another, decoded by `workers` threads.
std::vector<float> load_images(const ImageSource& source, std::span<const int> indices,
                               int workers);

/// Cuts a list of images into batches, and decodes the next while the caller computes.
class BatchReader {
 public:
  BatchReader(const ImageSource& source, std::vector<int> indices, int batch);

  int batches() const { return (static_cast<int>(indices_.size()) + batch_ - 1) / batch_; }
  /// The images of one batch. The last batch may be short.
  std::span<const int> indices(int batch) const;
  std::vector<float> read(int batch);

 private:
  const ImageSource& source_;
  std::vector<int> indices_;
  int batch_;
  int ahead_batch_ = -1;
  std::future<std::vector<float>> ahead_;  ///< Last, so that it is waited for before the rest goes.
};

}  // namespace prune
