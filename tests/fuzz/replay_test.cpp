#include "runtime/error.h"
#include "tests/fuzz/readers.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

/// A case is named after the fault that it once found, and must be refused if the name ends so.
TEST(Fuzzing, EveryCaseIsReadOrRefusedAsItsNameSays) {
  for (const auto& [name, reader] : readers_under_test()) {
    int cases = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(Path(PRUNE_SOURCE_DIR) / "tests/fuzz/cases" / name)) {
      SCOPED_TRACE(entry.path().string());
      ++cases;
      if (entry.path().extension() == ".refused") {
        EXPECT_THROW(reader(entry.path()), InputError);
      } else {
        EXPECT_NO_THROW(reader(entry.path()));
      }
    }
    EXPECT_GT(cases, 0) << name;
  }
}

}  // namespace
}  // namespace prune::testing
