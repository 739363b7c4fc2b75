#include "tests/support/files.h"

#include <cstdlib>

namespace prune::testing {

TemporaryFolder::TemporaryFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "prune-test-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make the folder " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path TemporaryFolder::write(const std::string& name, std::string_view text) const {
  Path file = path_ / name;
  create_directories(file.parent_path());
  write_file(file, text);
  return file;
}

std::string read_bytes(const Path& path) { return std::string(MappedFile(path).bytes()); }

::testing::AssertionResult is_refused(const std::function<void()>& action,
                                      const std::vector<std::string>& parts) {
  try {
    action();
  } catch (const InputError& error) {
    for (const std::string& part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return ::testing::AssertionFailure()
               << "the message lacks \"" << part << "\": " << error.what();
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "it was not refused";
}

}  // namespace prune::testing
