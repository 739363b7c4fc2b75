#include "runtime/cpu/processor.h"

#include <sched.h>

#include <fstream>
#include <set>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace prune::cpu {
namespace {

/// Returns whether this thread was flushing before.
bool set_thread_flushing([[maybe_unused]] bool flush) {
#if defined(__x86_64__)
  constexpr unsigned kFlushResultsAndInputs = 0x8040;
  const unsigned before = _mm_getcsr();
  _mm_setcsr(flush ? before | kFlushResultsAndInputs : before & ~kFlushResultsAndInputs);
  return (before & kFlushResultsAndInputs) != 0;
#elif defined(__aarch64__)
  constexpr uint64_t kFlushToZero = 1 << 24;
  uint64_t before = 0;
  asm volatile("mrs %0, fpcr" : "=r"(before));
  asm volatile("msr fpcr, %0" : : "r"(flush ? before | kFlushToZero : before & ~kFlushToZero));
  return (before & kFlushToZero) != 0;
#else
  return false;
#endif
}

void set_flushing(bool flush) {
#pragma omp parallel
  set_thread_flushing(flush);
  // LLVM's OpenMP gives the calling thread its old mode back when a region ends.
  set_thread_flushing(flush);
}

}  // namespace

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

std::string vector_instructions() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) return "avx512";
  if (__builtin_cpu_supports("avx2")) return "avx2";
  return __builtin_cpu_supports("avx") ? "avx" : "sse";
#elif defined(__aarch64__)
  return "neon";
#else
  return "unknown";
#endif
}

bool has_byte_dot_product() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string word; info >> word;) {
    if (word == "avx512_vnni" || word == "avx_vnni" || word == "asimddp") return true;
  }
  return false;
}

int available_cores() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::set<std::string> cores;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed)) continue;
    std::string siblings = std::to_string(processor);
    std::ifstream("/sys/devices/system/cpu/cpu" + siblings + "/topology/thread_siblings_list") >>
        siblings;
    cores.insert(siblings);
  }
  return std::max(static_cast<int>(cores.size()), 1);
}

int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

DenormalMode::DenormalMode(bool flush) : was_flushing_(set_thread_flushing(flush)) {
  set_flushing(flush);
}
DenormalMode::~DenormalMode() { set_flushing(was_flushing_); }

}  // namespace prune::cpu
