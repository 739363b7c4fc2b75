#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "proto/data/decoding_gate.h"
#include "proto/data/preprocess.h"
#include "runtime/images.h"

namespace prune {

/// Images as they are stored. Several threads may call it at once.
class Dataset {
 public:
  virtual ~Dataset() = default;
  virtual int size() const = 0;
  virtual int label(int index) const = 0;
  /// Its errors do not name the image.
  virtual Image image(int index, const Admit& admit) const = 0;
  virtual std::string name(int index) const = 0;
  /// Those that it reads, beside the one that it was opened by.
  virtual std::vector<Path> files() const { return {}; }
  /// Whether they were stored as pictures, and not as an array's numbers.
  virtual bool holds_pictures() const { return false; }
  /// The names of the folders that its labels come from, if they do, by label.
  virtual std::vector<std::string> class_folders() const { return {}; }
  /// Of what was found beside it and cannot be used.
  virtual Warnings warnings() const { return {}; }
};

/// A folder of images (flat, or a subfolder for each class), a `path label` list, a Caffe LMDB, an
/// IDX file or a `.npy` array. A list's paths are relative to `list_root`, or else to the list.
/// The result is never empty.
std::unique_ptr<Dataset> open_dataset(const Path& path, const Path& list_root = {});

/// Network inputs made from a dataset.
class PreprocessedImages final : public ImageSource {
 public:
  /// Decoding stays within `memory` bytes, or throws std::invalid_argument if one image cannot.
  PreprocessedImages(std::shared_ptr<const Dataset> dataset, Preprocessor preprocessor,
                     int64_t memory = INT64_MAX)
      : dataset_(std::move(dataset)),
        preprocessor_(std::move(preprocessor)),
        memory_(memory),
        gate_(memory) {}

  int size() const override { return dataset_->size(); }
  Shape shape() const override { return preprocessor_.shape(); }
  int label(int index) const override;
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;
  int64_t working_bytes() const override { return gate_.most_bytes(); }
  Box frame(int index) const override;
  std::unique_ptr<ImageSource> letterboxed_at(const Shape& shape) const override;
  Tensor picture(int index, int longest) const override;
  std::string name(int index) const override { return dataset_->name(index); }

 private:
  /// Decodes an image, notes its shape, and gives it to `use`.
  void with_image(int index, const std::function<void(Image)>& use) const;

  std::shared_ptr<const Dataset> dataset_;
  Preprocessor preprocessor_;
  int64_t memory_;
  mutable DecodingGate gate_;
  mutable std::mutex noting_;
  mutable std::unordered_map<int, Shape> stored_shapes_;
};

/// Gives `use` the first `count` images that can be decoded. If none of the first few can, it
/// throws the first's error.
void with_first_images(const Dataset& dataset, int count, int64_t memory,
                       const std::function<void(const Image&)>& use);

}  // namespace prune
