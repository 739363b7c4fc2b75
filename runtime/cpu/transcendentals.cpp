// Quick loops for the bodies that need exponentials, through oneDNN's vectorised primitives.

#include <omp.h>

#include <algorithm>
#include <map>

#include "runtime/cpu/loops.h"
#include "runtime/cpu/onednn.h"

namespace prune::cpu {
namespace {

using dnnl::algorithm;
using dnnl::memory;

constexpr int kLinesAtOnce = 64;

/// Rows of floats, and a primitive for them. Making one takes longer than running it on a small
/// map.
class Primitives {
 public:
  static Primitives& own() {
    static thread_local Primitives primitives;
    return primitives;
  }

  /// With no algorithm, it is a softmax of each row.
  void run(algorithm kind, int64_t rows, int64_t columns, float* y, float* x) {
    const Prepared& ready = prepared(kind, rows, columns, false);
    execute(ready, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
  }

  void run_backward(algorithm kind, int64_t size, float* dx, float* dy, float* x) {
    const Prepared& ready = prepared(kind, 1, size, true);
    execute(ready, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}});
  }

 private:
  struct Prepared {
    dnnl::primitive primitive;
    std::unordered_map<int, memory> arguments;
  };

  void execute(const Prepared& ready, std::initializer_list<std::pair<int, float*>> operands) {
    for (const auto& [argument, data] : operands)
      ready.arguments.at(argument).set_data_handle(data);
    ready.primitive.execute(stream_, ready.arguments);
    stream_.wait();
  }

  const Prepared& prepared(algorithm kind, int64_t rows, int64_t columns, bool backward) {
    constexpr size_t kMostKept = 256;
    const std::tuple key{kind, rows, columns, backward, omp_get_max_threads()};
    if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
    if (kept_.size() == kMostKept) kept_.clear();
    const memory::desc data({rows, columns}, memory::data_type::f32, memory::format_tag::ab);
    Prepared ready{dnnl::primitive(describe(kind, data, backward)), {}};
    for (const int argument : backward
                                  ? std::vector{DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC}
                                  : std::vector{DNNL_ARG_SRC, DNNL_ARG_DST})
      ready.arguments[argument] = memory(data, engine_, nullptr);
    return kept_[key] = std::move(ready);
  }

  dnnl::primitive_desc describe(algorithm kind, const memory::desc& data, bool backward) const {
    const auto pass = dnnl::prop_kind::forward_training;
    const float alpha = 1;  // Swish's rate. The others ignore it.
    const float beta = 0;
    const int axis = 1;
#if DNNL_VERSION_MAJOR >= 3
    const auto accurate = algorithm::softmax_accurate;
    const auto softmax = std::tie(pass, accurate, data, data, axis);
    const auto onward = std::tie(pass, kind, data, data, alpha, beta);
    const auto back = std::tie(kind, data, data, data, alpha, beta);
#else
    const auto softmax = std::tie(pass, data, axis);
    const auto onward = std::tie(pass, kind, data, alpha, beta);
    const auto back = std::tie(kind, data, data, alpha, beta);
#endif
    if (kind == algorithm::undef) return describe_one<dnnl::softmax_forward>(engine_, {}, softmax);
    auto forward = describe_one<dnnl::eltwise_forward>(engine_, {}, onward);
    if (!backward) return forward;
    return describe_one<dnnl::eltwise_backward>(engine_, {}, back, forward);
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::tuple<algorithm, int64_t, int64_t, bool, int>, Prepared> kept_;
};

/// Only those that are finite wherever their input is, as padding lanes must be.
algorithm algorithm_of(const Function& function) {
  switch (function.kind) {
    case Function::Kind::gelu: return algorithm::eltwise_gelu_erf;
    case Function::Kind::gelu_tanh: return algorithm::eltwise_gelu_tanh;
    case Function::Kind::mish: return algorithm::eltwise_mish;
    case Function::Kind::swish: return algorithm::eltwise_swish;
    default: return algorithm::undef;
  }
}

bool apply(algorithm kind, const Views& views) {
  if (kind == algorithm::undef) return false;
  Primitives::own().run(kind, 1, views[0].size(), views[0].data, views[1].data);
  return true;
}

/// Calls visit(offset, count) for runs of neighbouring lines.
template <class Visit>
void for_each_run(const body::SoftmaxAlong& softmax, int64_t size, Visit visit) {
  const int64_t block = softmax.length * softmax.step;
#pragma omp parallel for collapse(2) if (size > kParallelElements)
  for (int64_t outer = 0; outer < size; outer += block) {
    for (int64_t inner = 0; inner < softmax.step; inner += kLinesAtOnce)
      visit(outer + inner, static_cast<int>(std::min<int64_t>(kLinesAtOnce, softmax.step - inner)));
  }
}

}  // namespace

bool run_quickly(const body::Squash& squash, const Views& views) {
  return apply(
      squash.kind == Activation::Kind::tanh ? algorithm::eltwise_tanh : algorithm::eltwise_logistic,
      views);
}

bool run_quickly(const body::Apply& body, const Views& views) {
  return apply(algorithm_of(body.function), views);
}

bool run_quickly(const body::ApplyBackward& body, const Views& views) {
  const algorithm kind = algorithm_of(body.function);
  if (kind == algorithm::undef) return false;
  Primitives::own().run_backward(kind, views[0].size(), views[0].data, views[1].data,
                                 views[2].data);
  return true;
}

bool run_quickly(const body::SoftmaxAlong& softmax, const Views& views) {
  float* y = views[1].data;
  const float* x = views[2].data;
  const int64_t size = views[1].size();
  const int64_t step = softmax.step;
  const int64_t end = softmax.length * step;
  if (softmax.logarithm) return false;
  if (step == 1) {
    Primitives::own().run(algorithm::undef, size / end, end, y, views[2].data);
    return true;
  }
  for_each_run(softmax, size, [=](int64_t first, int count) {
    float peaks[kLinesAtOnce];
    std::copy_n(x + first, count, peaks);
    for (int64_t at = first; at < first + end; at += step) {
      for (int i = 0; i < count; ++i) peaks[i] = body::larger(peaks[i], x[at + i]);
    }
    for (int64_t at = first; at < first + end; at += step) {
      for (int i = 0; i < count; ++i) y[at + i] = x[at + i] - peaks[i];
    }
  });
  Primitives::own().run(algorithm::eltwise_exp, 1, size, y, y);
  for_each_run(softmax, size, [=](int64_t first, int count) {
    float totals[kLinesAtOnce] = {};
    for (int64_t at = first; at < first + end; at += step) {
      for (int i = 0; i < count; ++i) totals[i] += y[at + i];
    }
    for (int64_t at = first; at < first + end; at += step) {
      for (int i = 0; i < count; ++i) y[at + i] /= totals[i];
    }
  });
  return true;
}

}  // namespace prune::cpu
