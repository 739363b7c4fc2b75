#pragma once

#include <string>

namespace prune::cpu {

std::string processor_name();

/// The widest vector instructions that this processor has: "avx512", "avx2", "sse", "neon"...
std::string vector_instructions();

/// Whether it sums products of bytes straight into 32 bits, by VNNI or by Arm's dot product.
bool has_byte_dot_product();

/// The processors that this process may run on.
int available_processors();

/// The same, counting the hardware threads of one core once.
int available_cores();

/// Sets, on every OpenMP thread, whether numbers too small to be normal count as zero, and puts the
/// caller's mode back afterwards. Arithmetic on them is up to 100 times slower on some processors.
class DenormalMode {
 public:
  explicit DenormalMode(bool flush);
  ~DenormalMode();
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;

 private:
  bool was_flushing_;
};

}  // namespace prune::cpu
