// Caffe's two ways of storing an image.
#pragma once

#include <optional>

#include "proto/files.h"
#include "runtime/graph/tensor.h"

namespace prune::caffe {

/// A record of a Caffe database: an image file's bytes, or pixels as bytes or floats.
struct Datum {
  std::optional<int> label;
  bool encoded = false;
  Shape shape;
  std::string bytes;
  std::vector<float> floats;
};

/// Throws InputError, with no file name, if `record` is not one.
Datum parse_datum(std::string_view record);

/// A `.binaryproto` mean image.
Tensor read_blob(const Path& path);

}  // namespace prune::caffe
