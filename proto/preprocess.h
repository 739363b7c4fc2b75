// Installed with the public headers, so it is C++17 and includes nothing of ours.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace prune {

enum class Color { rgb, bgr, gray };

enum class Interpolation { bilinear, bicubic };

/// Scales a picture until it just fits, and fills the rest.
struct Letterbox {
  enum class Align { corner, centre };

  // With 0, the network's own.
  int height = 0;
  int width = 0;
  float fill = 114;
  Align align = Align::corner;
  /// Resizes as their validator does: with no antialiasing, and first to the box's longer side.
  bool like_ultralytics = false;
};

/// Colour conversion, resizing and a centre crop or else a letterbox, then (pixel - mean) / std.
struct Preprocess {
  /// With none: grey for a network of one channel, and for one of three, RGB if it is ONNX and BGR
  /// if it is Caffe's.
  std::optional<Color> color{};
  int resize = 0;  ///< The shorter side.
  // A size that ignores the aspect.
  int stretch_height = 0;
  int stretch_width = 0;
  int crop = 0;
  std::vector<float> mean{};  ///< One for each channel, one for all, or none.
  std::vector<float> std{};
  std::filesystem::path mean_file{};  ///< An image to subtract, in place of `mean`.
  /// Resizes and centres as Caffe's data layers do, and not as torchvision does.
  bool like_caffe = false;
  std::optional<Letterbox> letterbox{};
  Interpolation interpolation = Interpolation::bilinear;

  /// A file that holds a recipe's `preprocess` block. It is read with the recipes.
  static Preprocess load(const std::filesystem::path& file);
};

}  // namespace prune
