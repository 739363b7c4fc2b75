#pragma once

#include "proto/data/image.h"
#include "proto/files.h"

// Caffe's two ways of storing an image.

namespace prune::caffe {

/// A record of a Caffe database. Throws InputError, with no file name, if it is not one.
Image datum_image(std::string_view record);
int datum_label(std::string_view record);

/// A `.binaryproto` mean image.
Tensor read_blob(const Path& path);

}  // namespace prune::caffe
