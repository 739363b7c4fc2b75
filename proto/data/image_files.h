#pragma once

#include "proto/data/dataset.h"

namespace prune {

struct ImageFile {
  std::string path;
  int label;
};

/// At any depth, in the byte order of their names, without the hidden ones.
std::vector<Path> files_below(const Path& folder);

bool has_image_extension(const Path& path);
/// By its extension, or else by its content.
bool is_image_file(const Path& path);

std::unique_ptr<Dataset> open_image_files(std::vector<ImageFile> files);

/// Subfolders are classes, numbered in the byte order of their names. Without any, there are no
/// labels.
std::unique_ptr<Dataset> open_image_folder(const Path& folder);

}  // namespace prune
