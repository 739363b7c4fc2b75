// libFuzzer's entry. PRUNE_FUZZ_FILE is where it writes each input, and is named after the reader.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/error.h"
#include "tests/fuzz/readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const char* named = std::getenv("PRUNE_FUZZ_FILE");
  static const prune::Path kPath = named != nullptr ? named : "";
  static const auto kReader = prune::testing::readers_under_test().at(kPath.filename());
  static const int kFile = open(kPath.c_str(), O_WRONLY | O_CREAT, 0600);
  const auto length = static_cast<off_t>(size);
  if (pwrite(kFile, bytes, size, 0) != length || ftruncate(kFile, length) != 0) std::abort();
  try {
    kReader(kPath);
  } catch (const prune::InputError&) {
    return 0;
  }
  return 0;
}
