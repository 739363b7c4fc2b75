#include "runtime/graph/operators.h"

namespace prune {

std::string type_name(const Operator& op) {
  return std::visit(Cases{
                        [](const Convolution&) { return "Convolution"; },
                        [](const Dense&) { return "InnerProduct"; },
                        [](const Pooling&) { return "Pooling"; },
                        [](const Activation& activation) {
                          if (activation.kind == Activation::Kind::relu) return "ReLU";
                          return activation.kind == Activation::Kind::sigmoid ? "Sigmoid" : "TanH";
                        },
                        [](const PRelu&) { return "PReLU"; },
                        [](const BatchNorm&) { return "BatchNorm"; },
                        [](const Scale&) { return "Scale"; },
                        [](const Lrn&) { return "LRN"; },
                        [](const Dropout&) { return "Dropout"; },
                        [](const Eltwise&) { return "Eltwise"; },
                        [](const Concat&) { return "Concat"; },
                        [](const Flatten&) { return "Flatten"; },
                        [](const Softmax&) { return "Softmax"; },
                        [](const Opaque& opaque) { return opaque.type.c_str(); },
                    },
                    op);
}

}  // namespace prune
