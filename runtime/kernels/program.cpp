#include <algorithm>

#include "runtime/graph/costs.h"
#include "runtime/kernels/optimiser.h"
#include "runtime/kernels/rows.h"

namespace prune::kernels {
namespace {

/// The first images of `view`, as many as `floats` NCHW values make.
View leading_images(const View& view, size_t floats) {
  const auto size = static_cast<int64_t>(floats);
  if (size % view.shape.size() != 0 || size / view.shape.size() > view.batch)
    throw std::logic_error("the values do not make whole images of this batch");
  return view.images(0, static_cast<int>(size / view.shape.size()));
}

class KernelProgram final : public Program {
 public:
  KernelProgram(KernelDevice& device, Graph graph, ProgramSpec spec)
      : device_(device),
        graph_(std::move(graph)),
        spec_(std::move(spec)),
        lowering_(device, graph_, spec_, dropout_) {
    for (const int index : graph_.schedule(spec_.inputs, spec_.outputs))
      flops_ += 2.0 * spec_.execution.batch *
                static_cast<double>(costs_of(graph_, graph_.nodes[index]).macs());
  }

  void write(ValueId input, std::span<const float> values) override {
    fill(lowering_.value(input), values);
  }
  void read(ValueId value, std::span<float> values) override {
    fetch(values, lowering_.value(value));
  }
  std::unique_ptr<Rows> keep(ValueId value, int images) override {
    return images_as_rows(device_, lowering_.value(value).images(0, images));
  }
  void restore(ValueId input, const Rows& kept) override {
    const View& whole = lowering_.value(input);
    device_.copy(whole.images(0, kept.count()), rows_as_images(kept, whole.shape));
    clear_from(kept.count(), whole);
  }
  std::unique_ptr<Rows> sample(ValueId value, const Window& window,
                               std::span<const Position> positions) override {
    return sample_patches(device_, lowering_.value(value), window, positions);
  }
  double timed_run(int repeats) override {
    device_.before_run();
    device_.flops += repeats * flops_;
    if (!spec_.execution.cold_cache) return go_forward(repeats);
    double ms = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      device_.empty_cache();
      ms += go_forward(1);
    }
    return ms;
  }

  void write_gradient(ValueId output, std::span<const float> values) override {
    fill(lowering_.seed(output), values);
  }
  double timed_backward(int repeats) override {
    device_.before_run();
    device_.flops += repeats * flops_ * (spec_.gradients.parameters ? 2 : 1);
    return run_steps(lowering_.forward_steps(), lowering_.steps().size(), repeats);
  }
  void read_gradient(ValueId value, std::span<float> values) override {
    fetch(values, lowering_.gradient(value));
  }
  std::unique_ptr<Rows> sample_gradient(ValueId value,
                                        std::span<const Position> positions) override {
    return sample_patches(device_, lowering_.gradient(value), {}, positions);
  }

  std::vector<float> parameter_gradient(int index, int parameter) override {
    const View& view = lowering_.layers()[index].parameter_gradients.at(parameter);
    std::vector<float> values(view.size());
    device_.download(values, view.data);
    return values;
  }

  void set_dropout_key(const DropoutKey& key) override { dropout_ = key; }
  std::unique_ptr<Optimiser> make_optimiser(const UpdateRule& rule) override {
    return kernels::make_optimiser(device_, graph_, lowering_, rule);
  }

  std::string algorithm_of(int index, Direction direction) const override {
    const Lowering::Layer& layer = lowering_.layers()[index];
    return layer.fused ? kFused : layer.kernel ? layer.kernel->algorithm(direction) : "";
  }

  std::string unfused_in(int index) const override {
    const KernelPtr& kernel = lowering_.layers()[index].kernel;
    return kernel ? kernel->unfused() : "";
  }

  MemoryUse memory() const override {
    MemoryUse use{0, lowering_.steps().bytes(), 0};
    for (const Lowering::Layer& layer : lowering_.layers()) {
      for (const View& parameter : layer.parameters)
        use.weight_bytes += (spec_.execution.halves ? 2 : 4) * parameter.size();
      if (layer.kernel)
        use.workspace_bytes = std::max(use.workspace_bytes, layer.kernel->workspace_bytes());
    }
    return use;
  }

 private:
  void fill(const View& whole, std::span<const float> values) {
    const View given = leading_images(whole, values.size());
    if (given.batch > 0) device_.write(given, values);
    clear_from(given.batch, whole);
  }

  void clear_from(int image, const View& whole) {
    if (image < whole.batch)
      device_.launch(body::Fill{0}, {whole.images(image, whole.batch - image)});
  }

  void fetch(std::span<float> values, const View& whole) {
    if (!values.empty()) device_.read(values, leading_images(whole, values.size()));
  }

  double run_steps(int begin, int end, int repeats) {
    return device_.timed(spec_.execution, [&] {
      for (int repeat = 0; repeat < repeats; ++repeat) lowering_.steps().run(begin, end);
    });
  }

  /// Recording follows the first run, in which workspaces grow and algorithms may give way.
  double go_forward(int repeats) {
    if (replay_) {
      return device_.timed(spec_.execution, [&] {
        for (int repeat = 0; repeat < repeats; ++repeat) replay_();
      });
    }
    const double ms = run_steps(0, lowering_.forward_steps(), repeats);
    if (std::exchange(should_record_, false))
      replay_ = device_.recorded([&] { lowering_.steps().run(0, lowering_.forward_steps()); });
    return ms;
  }

  KernelDevice& device_;
  Graph graph_;
  ProgramSpec spec_;
  DropoutKey dropout_;
  Lowering lowering_;
  double flops_ = 0;  ///< Of one run.
  /// Dropout's masks change between runs, and a borrowed node runs on the host.
  bool should_record_ =
      spec_.execution.cuda_graph && !spec_.training &&
      std::ranges::none_of(graph_.nodes, [](const Node& node) { return node.is<Borrowed>(); });
  std::function<void()> replay_;
};

}  // namespace

std::unique_ptr<Program> KernelDevice::compile(const Graph& graph, const ProgramSpec& spec) {
  return std::make_unique<KernelProgram>(*this, graph, spec);
}

}  // namespace prune::kernels
