#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {
namespace {

class UnfoldingPass final : public Pass {
 public:
  UnfoldingPass(KernelDevice& device, const ConvolutionProblem& problem)
      : device_(device), problem_(problem) {}

  /// A plain 1×1 layer needs no unfolding, and NCHW no copy.
  int64_t workspace_bytes() const { return 4 * (columns_size() + x_size() + y_size()); }

  void run(const ConvolutionOperands& operands) override {
    float* scratch = device_.workspace(workspace_bytes());
    for (int image = 0; image < problem_.batch; ++image) {
      const View given_x = operands.x.images(image, 1);
      const View given_y = operands.y.images(image, 1);
      const View x{x_size() > 0 ? scratch + columns_size() : given_x.data, 1, problem_.input};
      const View y{y_size() > 0 ? scratch + columns_size() + x_size() : given_y.data, 1,
                   problem_.output};
      const View columns{columns_size() > 0 ? scratch : x.data, 1, columns_shape()};
      if (problem_.direction != Direction::backward_data) {
        if (x_size() > 0) device_.copy(x, given_x);
        if (columns_size() > 0) device_.launch(body::Unfold{problem_.window}, {columns, x});
      }
      if ((problem_.direction != Direction::forward || problem_.adds) && y_size() > 0)
        device_.copy(y, given_y);
      multiply(operands.weight, columns, y, image > 0);
      if (problem_.direction == Direction::forward && y_size() > 0) device_.copy(given_y, y);
      if (problem_.direction == Direction::backward_data) {
        if (columns_size() > 0) device_.launch(body::Fold{problem_.window}, {x, columns});
        if (x_size() > 0) device_.copy(given_x, x);
      }
    }
  }

 private:
  Shape columns_shape() const {
    return {problem_.input.c * problem_.window.taps(), problem_.output.h, problem_.output.w};
  }
  int64_t columns_size() const { return problem_.window == Window{} ? 0 : columns_shape().size(); }
  int64_t x_size() const { return copy_size(problem_.input, problem_.input_layout); }
  int64_t y_size() const { return copy_size(problem_.output, problem_.output_layout); }

  static int64_t copy_size(const Shape& shape, int layout) {
    return View::of(nullptr, 1, shape, layout).has_order_of({nullptr, 1, shape}) ? 0 : shape.size();
  }

  void multiply(float* weight, const View& columns, const View& y, bool later_image) {
    const int filters = y.shape.c / problem_.groups;
    const int depth = columns.shape.c / problem_.groups;
    const int area = static_cast<int>(y.shape.area());
    for (int group = 0; group < problem_.groups; ++group) {
      const MatrixView w{weight + int64_t{group} * filters * depth, filters, depth};
      const MatrixView patches{columns.channel(0, group * depth), depth, area};
      const MatrixView outputs{y.channel(0, group * filters), filters, area};
      switch (problem_.direction) {
        case Direction::forward: device_.multiply(outputs, w, patches, problem_.adds); break;
        case Direction::backward_data: device_.multiply(patches, w.t(), outputs, false); break;
        case Direction::backward_filter:
          device_.multiply(w, outputs, patches.t(), later_image);
          break;
      }
    }
  }

  KernelDevice& device_;
  ConvolutionProblem problem_;
};

}  // namespace

Candidate unfolding_candidate(KernelDevice& device, const ConvolutionProblem& problem,
                              std::string name) {
  return {{.name = std::move(name),
           .workspace_bytes = UnfoldingPass(device, problem).workspace_bytes(),
           .plain = true},
          problem.input_layout,
          problem.output_layout,
          [&device, problem] { return std::make_unique<UnfoldingPass>(device, problem); }};
}

}  // namespace prune::kernels
