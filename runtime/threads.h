#pragma once
// The OpenMP pool computes. Other threads work beside it, within the same limits.

#include <functional>
#include <future>
#include <vector>

namespace prune {

/// How many threads compute.
int pool_size();
/// How many another runtime is given: those that the user asked for, or else its own default.
int deployed_threads();
void set_deployed_threads(int threads);

/// How many should decode beside them.
int decoding_workers();

/// Binds each of the pool's threads to one of `processors`, in turn; with none, undoes that. Throws
/// InputError if it may not.
void pin_threads(const std::vector<int>& processors);

/// Calls `start`, so that the threads which it starts may run on every pinned processor. They would
/// otherwise inherit the caller's one.
void starting_threads(const std::function<void()>& start);

/// A new thread does not inherit the pool's size.
void adopt_pool_size(int size);

template <class Work>
auto in_background(Work work) {
  std::future<decltype(work())> result;
  starting_threads([&] {
    result = std::async(std::launch::async, [work, size = pool_size()] {
      adopt_pool_size(size);
      return work();
    });
  });
  return result;
}

/// Calls `work` for 0 to count - 1 on threads of its own, since OpenMP's are busy computing.
void in_parallel(int count, int workers, const std::function<void(int)>& work);

}  // namespace prune
