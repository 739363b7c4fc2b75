#include "runtime/cuda/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>
#include <map>

#include "runtime/cuda/operation_graph.h"

namespace prune::cuda {
namespace {

/// Room for the notes of later versions of the library.
using Notes = std::bitset<64>;

Notes notes_of(const Descriptor& engine) {
  std::array<cudnnBackendNumericalNote_t, Notes().size()> listed{};
  const int64_t count = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                    std::ssize(listed), listed.data());
  Notes notes;
  for (int64_t i = 0; i < count; ++i) notes.set(listed[i]);
  return notes;
}

bool is_precise_enough(const Notes& notes, Math math) {
  if (math == Math::fp16) return true;
  if (notes[CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS]) return false;
  // TF32 shows only as the use of tensor cores.
  return math == Math::tf32 || !notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE];
}

struct Planned {
  Algorithm algorithm;
  std::optional<Descriptor> plan{};  ///< None for one that is refused.
};

/// Asks about a GPU by its handle, or else by its properties.
class EngineSearch {
 public:
  EngineSearch(cudnnHandle_t handle, const Descriptor* properties, Math math)
      : handle_(handle), properties_(properties), math_(math) {}

  std::vector<Planned> run(const kernels::ConvolutionProblem& problem) && {
    std::string failure = "cuDNN offers no engine";
    for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      try {
        for (const Descriptor& configuration : ranking(operation_graph(problem, handle_), mode))
          consider(configuration, mode == CUDNN_HEUR_MODE_FALLBACK);
      } catch (const Unsupported& refusal) {
        failure = refusal.what();
      }
    }
    for (const auto& [number, engine] : engines_) {
      if (engine.kept == 0) found_.push_back({engine.refused});
    }
    if (found_.empty()) found_.push_back({{"engines", failure}});
    return std::move(found_);
  }

 private:
  struct Seen {
    int kept = 0;
    int64_t least_workspace = kNoLimit;
    Algorithm refused;  ///< Listed only if no configuration works.
  };

  std::vector<Descriptor> ranking(const Descriptor& graph, cudnnBackendHeurMode_t mode) const {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (properties_ != nullptr) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *properties_);
    heuristic.finalize("ranking engines");
    return heuristic.parts(
        CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
        heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR));
  }

  Descriptor plan_for(const Descriptor& configuration) const {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    if (properties_ != nullptr) {
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *properties_);
    } else {
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_);
    }
    return plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
        .finalize("cuDNN refuses");
  }

  void consider(const Descriptor& configuration, bool fallback) {
    const Descriptor engine =
        configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const Notes notes = notes_of(engine);
    if (!is_precise_enough(notes, math_)) return;
    const int64_t number = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    Seen& seen = engines_[number];
    Algorithm algorithm{.name = fmt::format("{}{}", kEnginePrefix, number),
                        .tensor_cores = notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE],
                        .winograd = notes[CUDNN_NUMERICAL_NOTE_WINOGRAD],
                        .fft = notes[CUDNN_NUMERICAL_NOTE_FFT],
                        .repeatable = !notes[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC],
                        .fallback = fallback};
    try {
      // Planning may compile a kernel, so a configuration that would be dropped is not planned.
      if (seen.kept > 0 &&
          configuration.integer(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE) >= seen.least_workspace) {
        return;
      }
      const Descriptor plan = plan_for(configuration);
      algorithm.workspace_bytes = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
      if (algorithm.workspace_bytes >= seen.least_workspace) return;
      seen.least_workspace = algorithm.workspace_bytes;
      if (++seen.kept > 1) algorithm.name += fmt::format("_{}", seen.kept);
      found_.push_back({algorithm, plan});
    } catch (const Unsupported& refusal) {
      algorithm.refusal = refusal.what();
      seen.refused = algorithm;
    }
  }

  cudnnHandle_t handle_;
  const Descriptor* properties_;
  Math math_;
  std::map<int64_t, Seen> engines_;
  std::vector<Planned> found_;
};

}  // namespace

std::vector<Method> engine_algorithms(const Gpu& gpu, const kernels::ConvolutionProblem& problem,
                                      Math math) {
  std::vector<Method> methods;
  for (const Planned& planned : EngineSearch(gpu.cudnn(), nullptr, math).run(problem)) {
    methods.push_back({planned.algorithm});
    if (!planned.plan) continue;
    methods.back().call = [&gpu, plan = std::make_shared<Descriptor>(*planned.plan)](
                              const Pointers& memory) { run_plan(gpu.cudnn(), *plan, memory); };
  }
  return methods;
}

std::vector<Algorithm> predicted_engines(const Descriptor& properties,
                                         const kernels::ConvolutionProblem& problem, Math math) {
  std::vector<Algorithm> algorithms;
  for (const Planned& planned : EngineSearch(nullptr, &properties, math).run(problem))
    algorithms.push_back(planned.algorithm);
  return algorithms;
}

}  // namespace prune::cuda
