#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

ChannelFlow flatten_flow(const Site& site) {
  ChannelFlow flow{.takes_more = true};
  for (int c = 0; c < site.output.c; ++c)
    flow.links.push_back({0, static_cast<int>(c / site.input().area()), c});
  return flow;
}

}  // namespace

constinit const Definition Flatten::kDefinition{
    .name = named<"Flatten">,
    .signature =
        [](const Site& site) { return Signature{{static_cast<int>(site.input().size()), 1, 1}}; },
    .flow = flatten_flow,
    .kernel = [](const KernelSpec&) { return KernelPtr(); },
};

}  // namespace prune
