#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/preprocess.h"
#include "runtime/graph/shape.h"

namespace prune {

class Dataset;

/// Numbered images, with labels or without, and how to make a network's input of each.
class Images {
 public:
  /// Writes one image's values: its channels in turn, each row by row.
  using Loader = std::function<void(int index, float* values)>;

  /// Those that a Caffe model's data layer names.
  Images() = default;

  /// A folder, a `path label` list, an LMDB, an IDX or .npy file, or the `train` of a data.yaml.
  /// With no `preprocess`, they are prepared as the model's data layer says. An empty path means
  /// the data layer's images.
  static Images open(const std::filesystem::path& path, std::optional<Preprocess> preprocess = {});

  // The next two take channels in the order that the network reads, and no labels or one for each
  // image. With no `preprocess`, the values reach the network as they are.

  /// `values` holds one image of this shape after another.
  static Images from_memory(std::vector<float> values, const Shape& shape,
                            std::vector<int> labels = {}, const Preprocess& preprocess = {});
  /// `load` is asked for an image many times, and must give the same values each time. It is called
  /// from other threads, one call at a time.
  static Images from_callback(int count, const Shape& shape, Loader load,
                              std::vector<int> labels = {}, const Preprocess& preprocess = {});

  /// For a model with several inputs: each one's name, and as many images for each, in the same
  /// order. The labels are the first input's.
  static Images for_inputs(const std::vector<std::pair<std::string, Images>>& inputs);

  /// The same, with the boxes or masks in a folder of YOLO text files or of PNG files, each named
  /// after its image, or in a COCO JSON file.
  Images with_labels(const std::filesystem::path& labels) const;

  // For the library's own use.
  struct Contents {
    std::filesystem::path path{};              ///< Empty for those in memory.
    std::shared_ptr<const Dataset> dataset{};  ///< Null for a data layer's.
    std::optional<Preprocess> preprocess{};
    std::string input{};
    std::vector<Contents> by_input{};  ///< In place of the rest.
    std::filesystem::path labels{};
    std::vector<std::string> class_names{};  ///< That its labels count, if it says.
  };
  explicit Images(Contents contents) : contents_(std::move(contents)) {}
  const Contents* operator->() const { return &contents_; }

 private:
  Contents contents_;
};

}  // namespace prune
