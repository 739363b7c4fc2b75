#pragma once

#include <memory>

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
  virtual Image image(int index) const = 0;
  virtual std::string name(int index) const = 0;
};

/// A folder of images (flat, or a subfolder for each class), a `path label` list, a Caffe LMDB, an
/// IDX file or a `.npy` array. A list's paths are relative to `list_root`, or else to the list.
/// The result is never empty.
std::unique_ptr<Dataset> open_dataset(const Path& path, const Path& list_root = {});

/// Network inputs made from a dataset.
class PreprocessedImages final : public ImageSource {
 public:
  PreprocessedImages(std::shared_ptr<const Dataset> dataset, Preprocessor preprocessor)
      : dataset_(std::move(dataset)), preprocessor_(std::move(preprocessor)) {}

  int size() const override { return dataset_->size(); }
  Shape shape() const override { return preprocessor_.shape(); }
  int label(int index) const override;
  void load_varied(int index, const Variation& variation, std::span<float> values) const override;

 private:
  std::shared_ptr<const Dataset> dataset_;
  Preprocessor preprocessor_;
};

/// The first image that can be decoded. If none of the first few can, it throws the first's error.
Image first_image(const Dataset& dataset);

}  // namespace prune
