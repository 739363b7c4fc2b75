#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "prune/recipe.h"

namespace prune {

enum class Format { caffe, onnx };

/// A network with its weights. It never changes, so copies are cheap and share their memory.
class Model {
 public:
  /// An .onnx file, or a prototxt with a caffemodel of the same name beside it.
  static Model load(const std::filesystem::path& file);
  /// For weights that are elsewhere, or an input whose shape the file leaves open.
  static Model load(const ModelSource& source);
  /// From the bytes of the files. `input` is needed only if they leave its shape open.
  static Model from_onnx(std::string_view bytes, const Shape& input = {});
  static Model from_caffe(std::string_view prototxt, std::string_view caffemodel,
                          const Shape& input = {});

  Format format() const;
  Shape input_shape() const;

  /// Writes an .onnx file, or a .prototxt and the files that go beside it. This and the three
  /// below convert a model that came in the other format.
  void save(const std::filesystem::path& file) const;
  std::string to_onnx() const;
  std::string to_prototxt() const;
  std::string to_caffemodel() const;

  // For the library's own use.
  struct Contents;
  explicit Model(Contents contents);
  const Contents& operator*() const { return *contents_; }
  const Contents* operator->() const { return contents_.get(); }

 private:
  std::shared_ptr<const Contents> contents_;
};

}  // namespace prune
