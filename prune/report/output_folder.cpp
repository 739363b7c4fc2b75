#include "prune/report/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "runtime/error.h"

namespace prune {
namespace {

namespace fs = std::filesystem;

/// Keeps two runs into one folder from committing at once.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), folder.string());
    flock(descriptor_, LOCK_EX);  // Some network file systems have no locks; go on without.
  }
  ~FolderLock() {
    fsync(descriptor_);
    close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace

void require_writable(const Path& file, const std::vector<Path>& inputs) {
  std::error_code ignored;
  for (const Path& input : inputs) {
    if (fs::equivalent(file, input, ignored))
      refuse(
          "{} is an input of this run and would be overwritten: choose another place for the "
          "output",
          file.string());
  }
  if (fs::is_directory(file, ignored))
    refuse("{} cannot be written: it is a folder", file.string());
  Path existing = fs::absolute(file).parent_path();
  while (!fs::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!fs::is_directory(existing, ignored))
    refuse("{} cannot be written: {} is not a folder", file.string(), existing.string());
  if (access(existing.c_str(), W_OK | X_OK) != 0)
    refuse("{} cannot be written: no permission for {}", file.string(), existing.string());
}

OutputFolder::OutputFolder(Path folder, std::vector<std::string> names,
                           const std::vector<Path>& inputs)
    : folder_(std::move(folder)), names_(std::move(names)) {
  if (folder_.empty()) refuse("--out needs the name of a folder");
  for (const std::string& name : names_) require_writable(folder_ / name, inputs);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  if (!staging_.empty()) fs::remove_all(staging_, ignored);
}

Path OutputFolder::staged(const std::string& name) {
  if (staging_.empty()) {
    fs::create_directories(folder_);
    std::string pattern = (folder_ / ".partial-XXXXXX").string();
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), folder_.string());
    staging_ = pattern;
  }
  return staging_ / name;
}

void OutputFolder::commit() {
  const FolderLock lock(folder_);
  for (const std::string& name : names_) fs::remove(folder_ / name);
  for (auto name = names_.rbegin(); name != names_.rend(); ++name) {
    if (fs::exists(staged(*name))) fs::rename(staged(*name), folder_ / *name);
  }
}

}  // namespace prune
