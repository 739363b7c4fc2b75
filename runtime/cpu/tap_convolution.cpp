#include "runtime/cpu/tap_convolution.h"

#include "runtime/cpu/loops.h"
#include "runtime/cpu/tap_range.h"

namespace prune::cpu {
namespace {

using kernels::ConvolutionProblem;

struct LiveTap {
  int y;
  int x;
  TapRange rows;
  TapRange columns;

  int width() const { return columns.end - columns.begin; }
  int pixels() const { return (rows.end - rows.begin) * width(); }
};

std::vector<LiveTap> live_taps(const ConvolutionProblem& p) {
  std::vector<LiveTap> taps;
  for (int y = 0; y < p.window.y.size; ++y) {
    for (int x = 0; x < p.window.x.size; ++x) {
      const LiveTap tap{y, x, tap_range(p.window.y, y, p.input.h, p.output.h),
                        tap_range(p.window.x, x, p.input.w, p.output.w)};
      if (tap.pixels() > 0) taps.push_back(tap);
    }
  }
  return taps;
}

int64_t scratch_bytes(const ConvolutionProblem& p) {
  return 4 * p.output.area() * (p.input.c + p.output.c);
}

class TapPass final : public kernels::Pass {
 public:
  TapPass(kernels::KernelDevice& device, const ConvolutionProblem& problem)
      : device_(device), p_(problem) {}

  void load(float* weight) override {
    const int64_t size = int64_t{p_.output.c} * p_.input.c;
    weights_.resize(size * taps_.size());
    float* target = weights_.data();
    for (const LiveTap& tap : taps_) {
      for (int64_t i = 0; i < size; ++i)
        *target++ = weight[i * p_.window.taps() + tap.y * p_.window.x.size + tap.x];
    }
  }

  void run(const kernels::ConvolutionOperands& operands) override {
    if (!p_.adds) device_.launch(body::Fill{0}, {operands.y});
    float* patches = device_.workspace(scratch_bytes(p_));
    float* sums = patches + p_.output.area() * p_.input.c;
    for (int image = 0; image < p_.batch; ++image) {
      const kernels::MatrixView weight{weights_.data(), p_.output.c, p_.input.c};
      for (const LiveTap& tap : taps_) {
        for_each_pixel(tap, p_.input.c, [&](int64_t index, int c, int y, int x) {
          patches[index] =
              operands.x[{image, c, p_.window.y.source(y, tap.y), p_.window.x.source(x, tap.x)}];
        });
        device_.multiply({sums, p_.output.c, tap.pixels()}, weight.later(&tap - taps_.data()),
                         {patches, p_.input.c, tap.pixels()}, false);
        for_each_pixel(tap, p_.output.c, [&](int64_t index, int c, int y, int x) {
          operands.y[{image, c, y, x}] += sums[index];
        });
      }
    }
  }

 private:
  template <class Visit>
  static void for_each_pixel(const LiveTap& tap, int channels, Visit visit) {
#pragma omp parallel for if (int64_t{channels} * tap.pixels() > kParallelElements)
    for (int c = 0; c < channels; ++c) {
      int64_t index = int64_t{c} * tap.pixels();
      for (int y = tap.rows.begin; y < tap.rows.end; ++y) {
        for (int x = tap.columns.begin; x < tap.columns.end; ++x) visit(index++, c, y, x);
      }
    }
  }

  kernels::KernelDevice& device_;
  ConvolutionProblem p_;
  std::vector<LiveTap> taps_ = live_taps(p_);
  std::vector<float> weights_;  ///< A matrix for each of those.
};

}  // namespace

std::optional<kernels::Candidate> tap_candidate(kernels::KernelDevice& device,
                                                const ConvolutionProblem& problem) {
  constexpr double kMostLive = 0.6;
  if (problem.direction != Direction::forward || problem.groups > 1) return std::nullopt;
  double live = 0;
  for (const LiveTap& tap : live_taps(problem)) live += tap.pixels();
  if (live > kMostLive * static_cast<double>(problem.output.area() * problem.window.taps()))
    return std::nullopt;
  kernels::Candidate candidate;
  candidate.algorithm.name = "gemm-by-tap";
  candidate.algorithm.workspace_bytes = scratch_bytes(problem);
  candidate.make = [&device, problem] { return std::make_unique<TapPass>(device, problem); };
  return candidate;
}

}  // namespace prune::cpu
