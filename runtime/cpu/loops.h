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

}  // namespace prune::cpu
