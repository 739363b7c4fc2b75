#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {

constinit const Definition Opaque::kDefinition{
    .name = [](const Operator& op) { return std::get<Opaque>(op).type; },
    .kernel = [](const kernels::KernelSpec&) { return kernels::KernelPtr(); },
};

}  // namespace prune
