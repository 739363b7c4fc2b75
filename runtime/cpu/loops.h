#pragma once

#include "runtime/kernels/bodies.h"

namespace prune::cpu {

using kernels::View;
using kernels::Views;
namespace body = kernels::body;

/// Below this many elements, starting threads costs more than it saves.
constexpr int64_t kParallelElements = 1 << 13;

/// Runs any body, threaded and vectorised.
void run_body(const body::Body& body, const Views& views);

// The bodies that are worth loops of their own. Each returns false for operands that it leaves to
// the general loop.
bool run_quickly(const body::CopyChannels& copy, const Views& views);
bool run_quickly(const body::Unfold& unfold, const Views& views);
bool run_quickly(const body::Fold& fold, const Views& views);
bool run_quickly(const body::Patch& patch, const Views& views);
bool run_quickly(const body::AddToTotals& add, const Views& views);
bool run_quickly(const body::Pool& pool, const Views& views);
bool run_quickly(const body::PoolBackward& backward, const Views& views);
bool run_quickly(const body::Resample& resample, const Views& views);
bool run_quickly(const body::Gather& gather, const Views& views);
bool run_quickly(const body::CopyPixels& copy, const Views& views);
bool run_quickly(const body::Spread& spread, const Views& views);
bool run_quickly(const body::Standardise& op, const Views& views);
bool run_quickly(const body::Squash& squash, const Views& views);
bool run_quickly(const body::Apply& body, const Views& views);
bool run_quickly(const body::ApplyBackward& body, const Views& views);
bool run_quickly(const body::SoftmaxAlong& softmax, const Views& views);

/// Calls run<Lanes>() if loops are compiled for so many, and says whether they are.
template <class Run>
bool with_lanes(int lanes, Run run) {
  if (lanes == 16) run.template operator()<16>();
  if (lanes == 8) run.template operator()<8>();
  if (lanes == 1) run.template operator()<1>();
  return lanes == 16 || lanes == 8 || lanes == 1;
}

}  // namespace prune::cpu
