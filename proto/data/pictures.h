#pragma once
// Images for people to look at: tensors of red, green and blue, from 0 to 255.

#include <string>

#include "proto/data/image.h"

namespace prune {

/// With at most this side. An array's first channels are stretched to fill the range.
Tensor thumbnail(const Image& image, int longest);

std::string encode_jpeg(const Tensor& picture);

}  // namespace prune
