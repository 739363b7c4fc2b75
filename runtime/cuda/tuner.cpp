#include "runtime/cuda/tuner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/cuda/engine_cache.h"
#include "runtime/cuda/engines.h"
#include "runtime/random.h"

namespace prune::cuda {
namespace {

using kernels::ConvolutionProblem;
using kernels::View;

/// One problem on seeded values, with the plain algorithm's answer. All images are the same, so
/// only one crosses to the host and back.
class Trial {
 public:
  Trial(kernels::KernelDevice& device, const ConvolutionProblem& problem,
        const Execution& execution)
      : device_(device), problem_(problem), execution_(execution) {
    const View filters = problem.filters(nullptr);
    operands_ = {
        seeded(View::of(nullptr, problem.batch, problem.input, problem.input_layout), 1),
        seeded(View::vector(nullptr, filters.size()), 1 / std::sqrt(filters.image_size())).data,
        seeded(View::of(nullptr, problem.batch, problem.output, problem.output_layout), 1),
        problem.bias ? seeded(View::vector(nullptr, problem.output.c), 1).data : nullptr};
    addend_ = seeded(operands_.y.images(0, 1), 1);
    ConvolutionProblem one = problem;
    one.batch = 1;
    const View y = operands_.y.images(0, 1);
    device.copy(y, addend_);
    kernels::unfolding_candidate(device, one, "")
        .make()
        ->run({operands_.x.images(0, 1), operands_.weight, y});
    kernels::finish(device, y, View::vector(operands_.bias, y.shape.c), problem.relu,
                    problem.activation);
    expected_ = image(0);
  }

  /// Throws Unsupported if it fails, or if its result is wrong.
  double milliseconds(const Method& method) {
    // Relative to the largest value. TF32 and half keep 10 bits, and transforms lose a few of
    // float's.
    const bool is_exact = execution_.math == Math::fp32 && !execution_.halves &&
                          !method.algorithm.winograd && !method.algorithm.fft;
    const auto pass = candidate_of(device_, problem_, method).make();
    pass->load(operands_.weight);
    if (problem_.bias) pass->load_bias(operands_.bias);
    const std::array checked{0, problem_.batch - 1};
    for (const int index : checked) device_.copy(operands_.y.images(index, 1), addend_);
    pass->run(operands_);
    for (const int index : checked) {
      if (relative_error(image(index), expected_) <= (is_exact ? 2e-3 : 2e-2)) continue;
      device_.warn(
          fmt::format("{} gave a wrong result, so it is not used", method.algorithm.configuration));
      throw Unsupported("its result is wrong");
    }
    return least_time([&] { pass->run(operands_); });
  }

 private:
  View seeded(View view, double scale) {
    std::vector<float> values(view.shape.size());
    random_.fill(values);
    for (float& value : values) value *= static_cast<float>(scale);
    view.data = buffers_.emplace_back(device_.allocate(view.floats())).get();
    device_.write(view.images(0, 1), values);
    for (int done = 1; done < view.batch; done *= 2) {
      const int count = std::min(done, view.batch - done);
      device_.copy(view.images(done, count), view.images(0, count));
    }
    return view;
  }

  std::vector<float> image(int index) const {
    std::vector<float> values(problem_.output.size());
    device_.read(values, operands_.y.images(index, 1));
    return values;
  }

  /// Launches would hide the differences between short kernels, so they are recorded if they will
  /// be.
  double least_time(const std::function<void()>& run) const {
    constexpr int kRuns = 4;
    std::function<void()> runs = [&] {
      for (int i = 0; i < kRuns; ++i) run();
    };
    if (auto replay = execution_.cuda_graph ? device_.recorded(runs) : nullptr)
      runs = std::move(replay);
    double least = INFINITY;
    for (int round = 0; round < 3; ++round)
      least = std::min(least, device_.timed(execution_, runs));
    return least / kRuns;
  }

  kernels::KernelDevice& device_;
  const ConvolutionProblem& problem_;
  const Execution& execution_;
  Random random_{1};
  std::vector<kernels::Buffer> buffers_;
  kernels::ConvolutionOperands operands_{};
  View addend_;
  std::vector<float> expected_;
};

/// The first `count` that can be planned and fit the execution. If `wanted` names a configuration,
/// only that one. No more than `count` are compiled, even if those fail.
std::vector<Method> planned(const Ranking& ranking, const Execution& execution, size_t count,
                            const std::string& wanted) {
  std::vector<Method> methods;
  size_t compiled = 0;
  for (const Ranking::Entry& entry : ranking.entries()) {
    if (methods.size() == count) break;
    if (!wanted.empty() && entry.algorithm.configuration != wanted) continue;
    if (entry.compiles && ++compiled > count) continue;
    if (Method method = ranking.plan(entry); execution.allows(method.algorithm))
      methods.push_back(std::move(method));
  }
  return methods;
}

}  // namespace

std::optional<Method> fastest_engine(kernels::KernelDevice& device, const Gpu& gpu,
                                     const ConvolutionProblem& problem,
                                     const Execution& execution) {
  constexpr size_t kFullest = 8;
  constexpr size_t kOthers = 3;
  const DeviceDescription description = gpu.description();
  const std::string question = fmt::format(
      "{}\t{}\t{} {} {} {}", description.name, description.cudnn, name_of(execution.math),
      execution.workspace_limit, execution.cuda_graph, fmt::join(problem.key(), ","));
  const EngineCache cache(device.cache_folder);
  const std::string remembered = cache.recall(question);
  std::vector<Ranking> rankings;
  for (const Fusion fusion : fusions_of(problem)) {
    rankings.emplace_back(Asked{&gpu}, problem, fusion, execution.math);
    if (remembered.empty()) continue;
    if (const auto found = planned(rankings.back(), execution, 1, remembered); !found.empty())
      return found.front();
  }
  Trial trial(device, problem, execution);
  std::optional<Method> best;
  double least = INFINITY;
  for (const Ranking& ranking : rankings) {
    for (const Method& method : planned(ranking, execution, best ? kOthers : kFullest, "")) {
      try {
        if (const double ms = trial.milliseconds(method); ms < least) {
          least = ms;
          best = method;
        }
      } catch (const Unsupported&) {
        continue;
      }
    }
  }
  if (best) cache.record(question, best->algorithm.configuration);
  return best;
}

}  // namespace prune::cuda
