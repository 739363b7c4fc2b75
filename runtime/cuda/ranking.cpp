#include "runtime/cuda/ranking.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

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

bool compiles_at_run_time(const Descriptor& engine) {
  std::array<cudnnBackendBehaviorNote_t, Notes().size()> listed{};
  const int64_t count = engine.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                    std::ssize(listed), listed.data());
  return std::count(listed.begin(), listed.begin() + count,
                    CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

bool is_precise_enough(const Notes& notes, Math math) {
  if (math == Math::fp16) return true;
  if (notes[CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS]) return false;
  // TF32 shows only as the use of tensor cores.
  return math == Math::tf32 || !notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE];
}

std::string knobs_of(const Descriptor& configuration) {
  std::string text;
  for (const Descriptor& choice :
       configuration.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                           CUDNN_KNOB_TYPE_COUNTS)) {
    cudnnBackendKnobType_t knob{};
    choice.read(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &knob);
    text += fmt::format(" {}={}", static_cast<int>(knob),
                        choice.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  return text;
}

/// cuDNN does not say that it pads. It shows as room for a copy of a tensor in which the channels
/// of a group do not fill 16 bytes evenly.
bool pads_channels(const kernels::ConvolutionProblem& problem, const Algorithm& algorithm) {
  const auto is_copied = [&](const Shape& shape) {
    const kernels::View view =
        kernels::View::of(nullptr, problem.batch, shape, problem.input_layout);
    return shape.c / problem.groups % (view.halves ? 8 : 4) != 0 &&
           algorithm.workspace_bytes >= view.bytes();
  };
  return algorithm.tensor_cores && problem.input_layout != kernels::kChannelsFirst &&
         (is_copied(problem.input) || is_copied(problem.output));
}

/// Runs a plan, and binds its memory again only when that has moved.
struct Launcher {
  const Gpu* gpu;
  Descriptor plan;
  Bindings bindings;
  Pointers bound{};
  std::optional<Descriptor> pack{};

  void operator()(const Pointers& memory) {
    if (!pack || memory != bound) pack = variant_pack(memory, bindings);
    bound = memory;
    check(cudnnBackendExecute(gpu->cudnn(), plan.get(), pack->get()), "convolving");
  }
};

}  // namespace

Ranking::Ranking(Asked asked, const kernels::ConvolutionProblem& problem, Fusion fusion, Math math)
    : asked_(asked), problem_(problem), fusion_(fusion) {
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    try {
      add(operation_graph(problem, fusion, asked.gpu != nullptr ? asked.gpu->cudnn() : nullptr),
          mode, is_in_halves(problem) ? Math::fp16 : math);
    } catch (const Unsupported& refusal) {
      failure_ = refusal.what();
    }
  }
}

void Ranking::add(const Descriptor& graph, cudnnBackendHeurMode_t mode, Math math) {
  constexpr std::array kSuffixes{"", "_biased", "_fused"};
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
#if PRUNE_HAS_GPU_PROFILES
  if (asked_.gpu == nullptr) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *asked_.properties);
#endif
  heuristic.finalize("ranking engines");
  for (const Descriptor& configuration : heuristic.parts(
           CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
           heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR))) {
    const Descriptor engine =
        configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const Notes notes = notes_of(engine);
    // Sums of halves must be kept in float.
    if (!is_precise_enough(notes, math) ||
        (is_in_halves(problem_) && notes[CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION]))
      continue;
    const std::string name =
        fmt::format("{}{}{}", kEnginePrefix, engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX),
                    kSuffixes[static_cast<int>(fusion_)]);
    entries_.push_back({configuration,
                        {.name = name,
                         .tensor_cores = notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE],
                         .winograd = notes[CUDNN_NUMERICAL_NOTE_WINOGRAD],
                         .fft = notes[CUDNN_NUMERICAL_NOTE_FFT],
                         .repeatable = !notes[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC],
                         .fallback = mode == CUDNN_HEUR_MODE_FALLBACK,
                         .configuration = name + knobs_of(configuration)},
                        compiles_at_run_time(engine)});
  }
}

Method Ranking::plan(const Entry& entry) const {
  Method method{entry.algorithm, {}, fusion_};

  try {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
#if PRUNE_HAS_GPU_PROFILES
    if (asked_.gpu == nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *asked_.properties);
#endif
    if (asked_.gpu != nullptr)
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, asked_.gpu->cudnn());
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, entry.configuration)
        .finalize("cuDNN refuses");
    method.algorithm.workspace_bytes = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    method.algorithm.pads = pads_channels(problem_, method.algorithm);
    if (asked_.gpu != nullptr)
      method.call = Launcher{asked_.gpu, plan, bindings_of(problem_, fusion_)};
  } catch (const Unsupported& refusal) {
    method.algorithm.refusal = refusal.what();
  }
  return method;
}

}  // namespace prune::cuda
