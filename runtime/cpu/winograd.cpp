// Winograd's convolution as an algorithm: which layers it takes, and how threads share them.
#include "runtime/cpu/winograd.h"

#include <omp.h>

#include <algorithm>

#include "runtime/cpu/winograd_kernels.h"
#include "runtime/kernels/kernel_device.h"

namespace prune::cpu {
namespace {

using kernels::ConvolutionProblem;
using kernels::View;

int covering(int64_t count, int64_t size) { return static_cast<int>((count + size - 1) / size); }

/// The sizes of one problem, and its division into blocks of tiles. No result depends on that.
struct Division {
  Division(const ConvolutionProblem& p, WinogradTile tile)
      : kernels(winograd_kernels(tile)),
        points(tile.points()),
        backward(p.direction == Direction::backward_data) {
    job.x = View::of(nullptr, p.batch, p.input, p.input_layout);
    job.y = View::of(nullptr, p.batch, p.output, p.output_layout);
    if (backward) std::swap(job.x, job.y);
    job.pad_y = backward ? p.window.y.size - 1 - p.window.y.pad : p.window.y.pad;
    job.pad_x = backward ? p.window.x.size - 1 - p.window.x.pad : p.window.x.pad;
    job.tiles_y = covering(job.y.shape.h, tile.height);
    job.tiles_x = covering(job.y.shape.w, tile.width);
    job.input_vectors = covering(job.x.shape.c, kernels.lanes);
    job.output_vectors = job.y.blocks() * job.y.lanes / kernels.lanes;
    job.relu = p.relu;
    job.adds = p.adds;
    tiles = p.batch * job.tiles_y * job.tiles_x;

    // A block's transformed inputs should stay in the second-level cache, yet large weights need
    // many tiles to pay for each time that they are fetched.
    constexpr int64_t kCachedFloats = 64 << 10;
    constexpr int64_t kLargeWeights = 2 << 20;
    const bool large = weight_floats() > kLargeWeights;
    const int64_t wanted =
        large ? 72 : std::clamp<int64_t>(kCachedFloats / (points * inputs()), 24, 192);
    shared = large || tiles < 24 * threads;
    const int at_once = shared ? 1 : threads;
    const int rounds = covering(tiles, wanted * at_once);
    block = covering(tiles, int64_t{rounds} * at_once * kernels.group) * kernels.group;
  }

  int64_t inputs() const { return job.input_vectors * kernels.lanes; }
  int64_t outputs() const { return job.output_vectors * kernels.lanes; }
  int panels() const { return covering(job.output_vectors, kPanelVectors); }
  int64_t weight_floats() const { return points * inputs() * outputs(); }
  /// An odd number of cache lines, so that the points do not fall into one cache set.
  int64_t point_stride() const { return (covering(block * inputs(), 16) | 1) * int64_t{16}; }
  int64_t input_floats() const { return points * point_stride(); }
  int64_t product_floats() const {
    return covering(int64_t{points} * (block + 1) * kPanelVectors * kernels.lanes, 16) * 16;
  }
  int64_t workspace_bytes() const {
    return 4 * ((shared ? 1 : threads) * input_floats() + threads * product_floats());
  }

  WinogradKernels kernels;
  int points;
  bool backward;
  WinogradJob job;
  int threads = omp_get_max_threads();
  int tiles = 0;
  int block = 0;
  bool shared = false;  ///< Whether all threads work on one block, each on its own outputs.
};

class WinogradPass final : public kernels::Pass {
 public:
  WinogradPass(kernels::KernelDevice& device, const Division& division)
      : device_(device),
        division_(division),
        weights_(device.allocate(division.weight_floats())),
        bias_(division.outputs()) {
    division_.job.weights = weights_.get();
    division_.job.bias = bias_.data();
  }

  bool finishes() const override { return true; }

  void load(float* weight) override {
#pragma omp parallel for
    for (int panel = 0; panel < division_.panels(); ++panel)
      division_.kernels.transform_weights(division_.job, weight, division_.backward, panel);
  }

  void run(const kernels::ConvolutionOperands& operands) override {
    WinogradJob& job = division_.job;
    job.x.data = division_.backward ? operands.y.data : operands.x.data;
    job.y.data = division_.backward ? operands.x.data : operands.y.data;
    if (operands.bias != nullptr) std::copy_n(operands.bias, job.y.shape.c, bias_.begin());
    float* scratch = device_.workspace(division_.workspace_bytes());
    float* inputs = scratch + division_.threads * division_.product_floats();
#pragma omp parallel num_threads(division_.threads)
    {
      float* products = scratch + omp_get_thread_num() * division_.product_floats();
      if (division_.shared) {
        run_together(inputs, products);
      } else {
        run_apart(inputs + omp_get_thread_num() * division_.input_floats(), products);
      }
    }
  }

 private:
  WinogradBlock block_at(int first, float* inputs) const {
    return {first, std::min(division_.block, division_.tiles - first), inputs,
            division_.point_stride()};
  }

  void run_apart(float* inputs, float* products) const {
    const WinogradJob& job = division_.job;
#pragma omp for schedule(guided) nowait
    for (int first = 0; first < division_.tiles; first += division_.block) {
      const WinogradBlock block = block_at(first, inputs);
      for (int vector = 0; vector < job.input_vectors; ++vector)
        division_.kernels.transform_inputs(job, block, vector);
      for (int panel = 0; panel < division_.panels(); ++panel)
        division_.kernels.compute_outputs(job, block, panel, products);
    }
  }

  void run_together(float* inputs, float* products) const {
    const WinogradJob& job = division_.job;
    for (int first = 0; first < division_.tiles; first += division_.block) {
      const WinogradBlock block = block_at(first, inputs);
#pragma omp for
      for (int vector = 0; vector < job.input_vectors; ++vector)
        division_.kernels.transform_inputs(job, block, vector);
#pragma omp for schedule(guided)
      for (int panel = 0; panel < division_.panels(); ++panel)
        division_.kernels.compute_outputs(job, block, panel, products);
    }
  }

  kernels::KernelDevice& device_;
  Division division_;
  kernels::Buffer weights_;
  std::vector<float> bias_;
};

std::string refusal_of(const ConvolutionProblem& p, WinogradTile tile) {
  const auto fits = [](const WindowAxis& axis, int outputs) {
    return axis.size == (outputs == 1 ? 1 : 3);
  };
  const auto& [rows, columns] = p.window;
  if (!fits(rows, tile.height) || !fits(columns, tile.width))
    return tile.height == tile.width ? "it needs a 3x3 kernel" : "it needs a 3x1 or 1x3 kernel";
  if (std::max({rows.stride, columns.stride, rows.dilation, columns.dilation, p.groups}) > 1)
    return "it takes no stride, dilation or groups";
  if (p.direction == Direction::backward_filter) return "it has no form for this direction";
  const int lanes = winograd_kernels(tile).lanes;
  if (p.input_layout % lanes != 0 || p.output_layout % lanes != 0)
    return "it needs channels in blocks of a vector";
  return "";
}

/// Both times are counted in multiply-accumulates at the processor's peak.
double relative_time(const ConvolutionProblem& p, const Division& d) {
  constexpr double kTransform = 24;      // For each point of each input and output.
  constexpr double kCachedWeight = 3;    // For each transformed weight.
  constexpr double kFetchedWeight = 12;  // The same, if they are too many to stay in a cache.
  constexpr double kNewWeight = 60;
  const auto weights = static_cast<double>(d.weight_floats());
  const double by_weight =
      (weights > 1 << 20 ? kFetchedWeight : kCachedWeight) + (p.weight_changes ? kNewWeight : 0);
  const double own =
      weights * (d.tiles + by_weight) +
      kTransform * d.points * d.tiles * static_cast<double>(d.inputs() + d.outputs());
  // Direct convolution skips the taps that lie in the padding.
  const auto taps = [](const WindowAxis& axis, int outputs) {
    return std::max(axis.size * outputs - 2 * axis.pad, 1);
  };
  const double uses = 1.0 * p.batch * taps(p.window.y, p.output.h) * taps(p.window.x, p.output.w);
  return own / ((1.1 * uses + by_weight * p.window.taps()) *
                static_cast<double>((p.input.c <= 3 ? p.input.c : d.inputs()) * d.outputs()));
}

}  // namespace

std::vector<RatedCandidate> winograd_candidates(kernels::KernelDevice& device,
                                                ConvolutionProblem problem, int lanes) {
  if (problem.direction == Direction::forward) problem.input_layout = problem.output_layout = lanes;
  const WinogradTile line = problem.window.y.size == 1 ? WinogradTile{1, 4} : WinogradTile{4, 1};
  std::vector<RatedCandidate> rated;
  for (const auto& [name, tile] : {std::pair{"winograd", WinogradTile{4, 4}},
                                   {"winograd-2x2", {2, 2}},
                                   {"winograd-1d", line}}) {
    kernels::Candidate candidate{
        {.name = name, .refusal = refusal_of(problem, tile), .winograd = tile != line},
        problem.input_layout,
        problem.output_layout};
    double time = INFINITY;
    if (candidate.algorithm.refusal.empty()) {
      const Division division(problem, tile);
      candidate.algorithm.workspace_bytes = division.workspace_bytes();
      candidate.make = [&device, division] {
        return std::make_unique<WinogradPass>(device, division);
      };
      time = relative_time(problem, division);
    }
    rated.push_back({std::move(candidate), time});
  }
  return rated;
}

}  // namespace prune::cpu
