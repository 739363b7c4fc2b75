#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/files.h"
#include "runtime/error.h"

namespace prune::testing {

/// A new, empty folder that goes away with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const { return path_; }
  /// Writes any bytes to the file `name`, making the folders in that name. Returns its path.
  Path write(const std::string& name, std::string_view text) const;

 private:
  Path path_;
};

/// A file's bytes, exactly.
std::string read_bytes(const Path& path);

::testing::AssertionResult is_refused(const std::function<void()>& action,
                                      const std::vector<std::string>& parts);

}  // namespace prune::testing

/// Expects `statement` to throw an InputError whose message has each of the substrings given.
#define EXPECT_REFUSED(statement, ...)                         \
  EXPECT_TRUE(::prune::testing::is_refused([&] { statement; }, \
                                           std::initializer_list<std::string>{__VA_ARGS__}))
