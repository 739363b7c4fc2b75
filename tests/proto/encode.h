#pragma once

#include <string>
#include <vector>

#include "runtime/graph/tensor.h"

namespace prune::testing {

/// `pixels` are interleaved: grey, grey and alpha, RGB or RGBA.
std::string encode_png(const Shape& shape, const std::vector<unsigned char>& pixels);

/// A 16x16 image of one colour, grey or RGB, at the best quality.
std::string encode_jpeg(const std::vector<unsigned char>& colour);

std::string gzipped(const std::string& bytes);

}  // namespace prune::testing
