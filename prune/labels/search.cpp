#include "prune/labels/search.h"

#include <algorithm>

#include "proto/data/image_files.h"
#include "proto/text.h"
#include "prune/labels/pairing.h"
#include "runtime/error.h"

namespace prune {

std::vector<Path> label_files(const LabelSearch& search, const std::string& extension) {
  const Path& folder = search.labels;
  if (!is_directory(folder))
    refuse("{}: these labels must be a folder of {} files", folder.string(), extension);
  std::vector<Path> names;
  for (const Path& file : files_below(folder)) {
    if (lower_case(file.extension()) == extension) names.push_back(file.lexically_relative(folder));
  }
  std::vector<Path> files;
  for (const int index :
       naming(folder.string(), [&] { return paired_by_name(search.images, names); }))
    files.push_back(index < 0 ? Path() : folder / names[index]);
  if (std::ranges::all_of(files, &Path::empty))
    refuse("{}: it has no labels for these images, such as '{}'", folder.string(),
           search.images[0].filename().replace_extension(extension).string());
  note_label_files(files, search.log);
  return files;
}

void note_label_files(const std::vector<Path>& files, Log& log) {
  log.note(fmt::format("{} of {} images have labels in {}.",
                       std::ssize(files) - std::ranges::count(files, Path()), files.size(),
                       std::ranges::find_if_not(files, &Path::empty)->parent_path().string()));
}

}  // namespace prune
