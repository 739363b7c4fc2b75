#include "runtime/threads.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <optional>

#include "runtime/error.h"

namespace prune {
namespace {

struct Pinning {
  cpu_set_t before;
  cpu_set_t processors;
};

/// The process's, as the pool is.
std::optional<Pinning> pinning;
int deployed = 1;

cpu_set_t own_processors() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

bool run_on(const cpu_set_t& allowed) {
  return sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

}  // namespace

int pool_size() { return omp_get_max_threads(); }

int deployed_threads() { return deployed; }

void set_deployed_threads(int threads) { deployed = threads; }

int decoding_workers() { return std::clamp(pool_size() / 2, 1, 16); }

void adopt_pool_size(int size) { omp_set_num_threads(size); }

void pin_threads(const std::vector<int>& processors) {
  if (pinning) {
#pragma omp parallel
    run_on(pinning->before);
    pinning.reset();
  }
  if (processors.empty()) return;
  pinning = {own_processors(), {}};
  for (const int processor : processors) CPU_SET(processor, &pinning->processors);
  int refused = -1;
#pragma omp parallel reduction(max : refused)
  {
    const int processor = processors[omp_get_thread_num() % processors.size()];
    cpu_set_t one{};
    CPU_SET(processor, &one);
    if (!run_on(one)) refused = processor;
  }
  if (refused >= 0) refuse("--pin: this process may not run on processor {}", refused);
}

void starting_threads(const std::function<void()>& start) {
  if (!pinning) return start();
  struct Restorer {
    cpu_set_t own = own_processors();
    ~Restorer() { run_on(own); }
  } const restorer;
  run_on(pinning->processors);
  start();
}

void in_parallel(int count, int workers, const std::function<void(int)>& work) {
  const auto do_share = [&](int worker) {
    for (int i = worker; i < count; i += workers) work(i);
  };
  std::vector<std::future<void>> others;
  for (int worker = 1; worker < workers; ++worker)
    others.push_back(in_background([&do_share, worker] { do_share(worker); }));
  do_share(0);
  for (auto& other : others) other.get();
}

}  // namespace prune
