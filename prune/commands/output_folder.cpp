#include "prune/commands/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "runtime/error.h"

namespace prune {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingPrefix = ".prune-partial-";
constexpr const char* kPointer = ".prune-current";

/// Replaces each name that leads through the pointer by its file, and removes the pointer.
void settle_links(const Path& folder) {
  if (!fs::is_symlink(folder / kPointer)) return;
  for (const Path& entry : std::vector<Path>(fs::directory_iterator(folder), {})) {
    const Path file = Path(kPointer) / entry.filename();
    if (!fs::is_symlink(entry) || fs::read_symlink(entry) != file) continue;
    fs::exists(entry) ? fs::rename(folder / file, entry) : static_cast<void>(fs::remove(entry));
  }
  fs::remove(folder / kPointer);
}

}  // namespace

/// Held until it is destroyed, or its process dies.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder, bool wait = true)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), folder.string());
    // Some network file systems have no locks; go on without.
    held_ = flock(descriptor_, LOCK_EX | (wait ? 0 : LOCK_NB)) == 0;
  }
  bool is_held() const { return held_; }
  ~FolderLock() {
    fsync(descriptor_);
    close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
  bool held_ = false;
};

OutputFolder::OutputFolder(Path folder, std::vector<std::string> names,
                           const std::vector<Path>& inputs)
    : folder_(std::move(folder)), names_(std::move(names)) {
  if (folder_.empty()) refuse("--out needs the name of a folder");
  for (const std::string& name : names_) require_writable(folder_ / name, inputs);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  // After a commit that failed half way, the names still lead into it.
  if (!staging_.empty() && !fs::is_symlink(folder_ / kPointer, ignored))
    fs::remove_all(staging_, ignored);
}

Path OutputFolder::staged(const std::string& name) {
  if (staging_.empty()) {
    fs::create_directories(folder_);
    const FolderLock lock(folder_);
    std::string pattern = (folder_ / kStagingPrefix).string() + "XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), folder_.string());
    staging_ = pattern;
    staging_lock_ = std::make_unique<FolderLock>(staging_);
  }
  return staging_ / name;
}

// Several names cannot be replaced at once, but one link that they all lead through can. So each
// name becomes a link to its old file through the pointer, the pointer turns to the new files, and
// each name becomes its file again.
bool OutputFolder::switch_through_links() {
  const Path old = staging_ / ".old";
  const Path spare = staging_ / ".link";
  std::error_code failure;
  fs::create_directory(old);
  for (const std::string& name : names_) {
    if (fs::exists(folder_ / name) && !failure)
      fs::create_hard_link(fs::canonical(folder_ / name), old / name, failure);
  }
  if (!failure) fs::create_symlink(staging_.filename() / old.filename(), spare, failure);
  if (failure) return false;
  fs::rename(spare, folder_ / kPointer);
  const auto point = [&](const Path& link, const Path& target) {
    fs::create_symlink(target, spare);
    fs::rename(spare, link);
  };
  for (const std::string& name : names_) point(folder_ / name, Path(kPointer) / name);
  point(folder_ / kPointer, staging_.filename());
  settle_links(folder_);
  return true;
}

void OutputFolder::remove_abandoned() const {
  for (const auto& entry : fs::directory_iterator(folder_)) {
    try {
      if (entry.path().filename().string().starts_with(kStagingPrefix) &&
          FolderLock(entry, false).is_held())
        fs::remove_all(entry);
    } catch (const std::system_error&) {
      continue;  // Another user's, or just gone.
    }
  }
}

void OutputFolder::commit() {
  staged("");
  const FolderLock lock(folder_);
  settle_links(folder_);
  if (!switch_through_links()) {
    for (const std::string& name : names_) fs::remove(folder_ / name);
    for (auto name = names_.rbegin(); name != names_.rend(); ++name) {
      if (fs::exists(staged(*name))) fs::rename(staged(*name), folder_ / *name);
    }
  }
  remove_abandoned();
}

}  // namespace prune
