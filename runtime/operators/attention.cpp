#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

Shape scores_of(const std::vector<Shape>& inputs) {
  return {inputs[0].c, inputs[0].h, inputs[1].h};
}

/// The probabilities are in the workspace, so going backward works them out again.
class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const KernelSpec& spec) : Kernel(spec, kChannelsFirst) {}

  int64_t workspace_bytes() const override { return 8 * scores_.size(); }

  void forward(const Operands& o) override {
    multiply(o.output, first_of(probabilities(o)), first_of(o.inputs[2]));
  }

  void backward(const Operands& o) override {
    const View p = probabilities(o);
    const View ds = scratch(scores_, 1);
    const MatrixView dy = first_of(o.output_gradient);
    multiply(o.input_gradients[2], first_of(p).t(), dy);
    multiply(ds, dy, first_of(o.inputs[2]).t());
    launch(body::SoftmaxBackward{softmax_}, lines_, ds, ds, p);
    if (o.inputs.size() > 3 && o.input_gradients[3].data != nullptr)
      launch(body::Total{Reduce::Kind::sum, o.inputs[3].shape}, o.input_gradients[3], ds);
    launch(body::Scaled{scale_}, ds, ds);
    multiply(o.input_gradients[0], first_of(ds), first_of(o.inputs[1]));
    multiply(o.input_gradients[1], first_of(ds).t(), first_of(o.inputs[0]));
  }

 private:
  static MatrixView first_of(const View& view) { return {view.data, view.shape.h, view.shape.w}; }

  void multiply(const View& result, const MatrixView& a, const MatrixView& b) const {
    if (result.data != nullptr) spec_.device.multiply_each(result.planes(), first_of(result), a, b);
  }

  View probabilities(const Operands& o) const {
    const View p = scratch(scores_, 0);
    const View scores = scratch(scores_, 1);
    multiply(scores, first_of(o.inputs[0]), first_of(o.inputs[1]).t());
    if (o.inputs.size() > 3) {
      launch(body::Spread{}, p, o.inputs[3]);
      launch(body::Combine{scale_, 1}, scores, scores, p);
    } else {
      launch(body::Scaled{scale_}, scores, scores);
    }
    launch(softmax_, lines_, p, scores);
    return p;
  }

  float scale_ = spec_.node.as<Attention>()->scale;
  View scores_ = View::of(nullptr, batch(), scores_of(spec_.inputs), kChannelsFirst);
  body::SoftmaxAlong softmax_{scores_.shape.w, 1, false};
  View lines_{nullptr, batch(), {scores_.shape.c, scores_.shape.h, 1}};
};

Signature attention_signature(const Site& site) {
  const std::vector<Shape>& in = site.inputs;
  if (in.size() != 3 && in.size() != 4) refuse("it cannot have {} inputs", in.size());
  if (in[0].c != in[1].c || in[0].c != in[2].c || in[0].w != in[1].w || in[1].h != in[2].h)
    refuse("its queries, keys and values do not fit: {}, {} and {}", to_string(in[0]),
           to_string(in[1]), to_string(in[2]));
  const auto fits = [](int own, int whole) { return own == 1 || own == whole; };
  if (in.size() == 4 && !std::ranges::equal(extents_of(in[3]), extents_of(scores_of(in)), fits))
    refuse("its mask of {} does not fit", to_string(in[3]));
  checked_extent(1.0 * in[0].c * in[0].h * in[1].h);
  return {{in[0].c, in[0].h, in[2].w}};
}

}  // namespace

constinit const Definition Attention::kDefinition{
    .name = named<"Attention">,
    .inputs = Definition::kAnyNumber,
    .signature = attention_signature,
    .macs =
        [](const Site& site) {
          return scores_of(site.inputs).size() * (site.input().w + site.output.w);
        },
    .flow = channel_by_channel,
    .kernel = make<AttentionKernel>,
};

}  // namespace prune
