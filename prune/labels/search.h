#pragma once

#include "proto/files.h"
#include "prune/context/log.h"

namespace prune {

/// Where to look for the labels of some images.
struct LabelSearch {
  std::vector<Path> images;
  Path labels;     ///< The file or folder that the user named. Empty for wherever they usually are.
  int64_t memory;  ///< For decoding them.
  Log& log;
  int classes = 0;  ///< That the labels count. 0 for the model's.

  int classes_or(int own) const { return classes > 0 ? classes : own; }
};

/// For each image, the file of its name in the named folder or below it. Empty where there is none.
/// Throws InputError if no image has one.
std::vector<Path> label_files(const LabelSearch& search, const std::string& extension);

/// Tells the log how many of the images have one of `files`.
void note_label_files(const std::vector<Path>& files, Log& log);

}  // namespace prune
