#pragma once

#include "proto/data/dataset.h"

// IDX (MNIST's format) and NumPy files, plain or gzipped.

namespace prune {

bool is_array_file(const Path& path);

/// N×H×W, N×C×H×W or N×H×W×C. Labels come from the file named with "labels" for "images" (and
/// "idx1" for "idx3"), or from NAME.labels.npy.
std::unique_ptr<Dataset> open_image_array(const Path& path);

/// The same of an array in memory, whose `bytes` must outlive it. `type` is NumPy's, such as "f4".
/// `labels` is empty, or has one for each image.
std::unique_ptr<Dataset> image_array_of(std::string_view bytes, const std::string& type, Dims dims,
                                        std::vector<int> labels);

Tensor read_npy(const Path& path);
void write_npy(const Tensor& tensor, const Path& path);

}  // namespace prune
