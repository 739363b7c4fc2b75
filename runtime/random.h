#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

namespace prune {

constexpr uint64_t scramble(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Random bits as a number on [0, 1).
constexpr float unit_interval(uint64_t bits) { return static_cast<float>(bits >> 40) * 0x1p-24F; }

/// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// An independent stream for `key`, so that one use of a seed does not disturb another.
  Random fork(uint64_t key) const { return Random(Random(state_ ^ Random(key).next()).next()); }
  Random fork(std::string_view key) const {
    Random forked = *this;
    for (const unsigned char letter : key) forked = forked.fork(letter);
    return forked;
  }

  uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15); }

  int below(int bound) { return static_cast<int>(next() % static_cast<uint64_t>(bound)); }

  float sign() { return below(2) == 0 ? -1.0F : 1.0F; }

  /// Uniform on [0, 1).
  float uniform() { return unit_interval(next()); }

  float normal() {
    const float radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi_v<float> * uniform());
  }

  /// Fills `values` uniformly with mean 0 and the given standard deviation.
  void fill(std::span<float> values, float deviation = 1) {
    for (float& value : values)
      value = (2 * uniform() - 1) * std::numbers::sqrt3_v<float> * deviation;
  }

  /// `count` distinct numbers below `bound`, in random order.
  std::vector<int> choose(int count, int bound) {
    std::vector<int> all(bound);
    std::iota(all.begin(), all.end(), 0);
    for (int i = 0; i < count; ++i) std::swap(all[i], all[i + below(bound - i)]);
    all.resize(count);
    return all;
  }

 private:
  uint64_t state_;
};

}  // namespace prune
