#include "runtime/graph/operators.h"

namespace prune {

std::string type_name(const Operator& op) {
  return std::visit(Cases{
                        [](const Convolution&) { return "Convolution"; },
                        [](const Dense&) { return "InnerProduct"; },
                        [](const Pooling&) { return "Pooling"; },
                        [](const Activation& activation) {
                          return std::array{"ReLU", "Sigmoid", "TanH", "Clip",
                                            "HardSwish"}[static_cast<int>(activation.kind)];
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
                        [](const Deconvolution&) { return "Deconvolution"; },
                        [](const Gate&) { return "Gate"; },
                        [](const Pad&) { return "Pad"; },
                        [](const Slice&) { return "Slice"; },
                        [](const Crop&) { return "Crop"; },
                        [](const Resize&) { return "Resize"; },
                        [](const Opaque& opaque) { return opaque.type.c_str(); },
                    },
                    op);
}

}  // namespace prune
