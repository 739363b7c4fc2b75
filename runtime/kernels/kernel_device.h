#pragma once

#include "runtime/device.h"
#include "runtime/kernels/bodies.h"
#include "runtime/kernels/convolution.h"

namespace prune::kernels {

/// Floats in a device's memory. It must not outlive the device.
using Buffer = std::shared_ptr<float>;

/// A device, from the few things that differ between devices. Programs, operators, gradients,
/// sampling and Gram matrices are written once, on top of these. Work may be queued, and is done in
/// the order asked.
class KernelDevice : public Device {
 public:
  std::vector<Algorithm> algorithms(const Graph& graph, const Node& node,
                                    const Execution& execution, Direction direction) final;
  std::unique_ptr<Program> compile(const Graph& graph, const ProgramSpec& spec) final;
  std::unique_ptr<Gram> make_gram(int x_columns, int y_columns, const GramSharing& sharing) final;

  /// Zeroed, and aligned to 64 bytes or more. Throws OutOfMemory.
  virtual Buffer allocate(int64_t floats) = 0;
  /// The same, for memory that is written before it is read.
  virtual Buffer allocate_unset(int64_t floats) { return allocate(floats); }
  /// Scratch memory, shared by all, that is valid until the next call. Throws OutOfMemory.
  virtual float* workspace(int64_t bytes) = 0;
  /// The host's memory is free for reuse on return.
  virtual void upload(float* to, std::span<const float> from) = 0;
  /// Waits for the work before it.
  virtual void download(std::span<float> to, const float* from) = 0;
  /// A tensor's values, never to be written.
  virtual Buffer constant(const Tensor& tensor) { return copy_of(tensor.values()); }
  /// From and to the host's NCHW. These use the workspace.
  virtual void write(const View& to, std::span<const float> from);
  virtual void read(std::span<float> to, const View& from);

  /// Leaves the workspace alone.
  virtual void launch(const body::Body& body, const Views& views) = 0;
  /// result = a·b, or += if `add`, in true float. `result` is never transposed. If all three hold
  /// halves, it still sums in float.
  virtual void multiply(const MatrixView& result, const MatrixView& a, const MatrixView& b,
                        bool add) = 0;
  /// The same for `count` of each matrix, which lie one after another.
  virtual void multiply_each(int count, const MatrixView& result, const MatrixView& a,
                             const MatrixView& b);
  /// The upper triangle of result = aᵀa, in true float. Neither is transposed.
  virtual void square(const MatrixView& result, const MatrixView& a) = 0;
  /// Does the work, waits for it, and returns the device's milliseconds.
  virtual double timed(const Execution& execution, const std::function<void()>& work) = 0;
  /// Gives a way to queue `work` again in one launch, or nothing if the device has none. `work` is
  /// not done now. It must have run before, and must neither allocate nor wait.
  virtual std::function<void()> recorded(const std::function<void()>& /*work*/) { return {}; }
  /// Leaves nothing of earlier work in the device's cache, if it can.
  virtual void empty_cache() {}

  /// Every algorithm, in the order that the device prefers; the plain one is last. Without
  /// `everything` it may leave out those that are slow to find, unless `execution` names one.
  virtual std::vector<Candidate> candidates(const ConvolutionProblem& problem,
                                            const Execution& execution, bool everything) = 0;
  /// What every candidate honours, of a problem's `adds` and `activation`.
  virtual Fusions fusions(const Execution& /*execution*/) const { return {}; }
  /// The layout in which a convolution would leave a value of this shape.
  virtual int usual_layout(const Shape& shape, const Execution& execution) const = 0;

  Buffer copy_of(std::span<const float> values);
  /// Between any layouts. Reaching the target's last channel also fills its padding lanes.
  void copy_channels(const View& target, int to, const View& source, int from, int count);
  void copy(const View& target, const View& source) {
    copy_channels(target, 0, source, 0, source.shape.c);
  }
  /// The forward problem of a convolution node.
  ConvolutionProblem problem_of(const Node& node, const Shape& input, const Shape& output,
                                const Execution& execution) const;
};

}  // namespace prune::kernels
