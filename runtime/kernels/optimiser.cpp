#include "runtime/kernels/optimiser.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace prune::kernels {
namespace {

class KernelOptimiser final : public Optimiser {
 public:
  KernelOptimiser(KernelDevice& device, const Graph& graph, const Lowering& lowering,
                  const UpdateRule& rule)
      : device_(device), lowering_(lowering), rule_(rule) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      for (size_t k = 0; k < graph.nodes[index].parameters.size(); ++k)
        add_use(graph.nodes[index].parameters[k], lowering.layers()[index], k);
    }
    size_ = (size_ / kParts + 1) * kParts;
    sums_ = device.allocate(size_);
    for (int k = rule.method == UpdateRule::Method::adam ? 2 : 1; k > 0; --k)
      moments_.push_back(device.allocate(size_));
  }

  void accumulate() override {
    for (const Use& use : uses_) {
      if (use.gradient.data == nullptr) continue;
      Owner& owner = owners_[use.owner];
      const View sum = part(sums_, owner);
      device_.launch(body::Combine{std::exchange(owner.summed, true) ? 1.0F : 0.0F, 1},
                     {sum, sum, use.gradient});
    }
  }

  std::vector<float> sums() override { return fetched(View::vector(sums_.get(), size_)); }
  void set_sums(std::span<const float> values) override { device_.upload(sums_.get(), values); }

  double norm() override {
    const View rows{sums_.get(), 1, {kParts, static_cast<int>(size_ / kParts), 1}};
    const View squares = View::vector(device_.workspace(4 * kParts), kParts);
    device_.launch(body::Sum<body::Product>{}, {squares, rows, rows});
    double total = 0;
    for (const float square : fetched(squares)) total += square;
    return std::sqrt(total);
  }

  void update(float rate, float scale, int step) override {
    if (rule_.method == UpdateRule::Method::adam)
      rate *= static_cast<float>(std::sqrt(1 - std::pow(rule_.momentum2, step)) /
                                 (1 - std::pow(rule_.momentum, step)));
    device_.timed({}, [&] {
      for (Owner& owner : owners_) {
        if (std::exchange(owner.summed, false))
          descend(owner, rate * owner.parameter->rate_factor, scale);
      }
      spread_and_load();
    });
  }

  std::vector<Tensor> parameters() override {
    std::vector<Tensor> tensors;
    tensors.reserve(uses_.size());
    for (const Use& use : uses_) {
      const View& value = owners_[use.owner].value;
      tensors.push_back(value.data != nullptr ? Tensor(use.parameter->tensor.dims(), fetched(value))
                                              : use.parameter->tensor);
    }
    return tensors;
  }

  std::vector<Tensor> history() override {
    std::vector<Tensor> tensors;
    for (const Buffer& moment : moments_) {
      for (const Owner& owner : owners_)
        tensors.emplace_back(owner.parameter->tensor.dims(), fetched(part(moment, owner)));
    }
    return tensors;
  }

  void restore(const std::vector<Tensor>& parameters, const std::vector<Tensor>& history) override {
    if (parameters.size() != uses_.size() || history.size() != moments_.size() * owners_.size()) {
      refuse("it has {} parameters and {} histories, and this network and solver need {} and {}",
             parameters.size(), history.size(), uses_.size(), moments_.size() * owners_.size());
    }
    const auto store = [&](const View& view, const Tensor& tensor) {
      if (tensor.size() != view.size())
        refuse("it has {} values where this network has {}", tensor.size(), view.size());
      device_.upload(view.data, tensor.values());
    };
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i].value.data != nullptr) store(uses_[i].value, parameters[i]);
    }
    for (size_t i = 0; i < history.size(); ++i)
      store(part(moments_[i / owners_.size()], owners_[i % owners_.size()]), history[i]);
    spread_and_load();
  }

 private:
  static constexpr int kParts = 1024;

  /// A parameter, however many layers share it.
  struct Owner {
    const Parameter* parameter;
    View value;
    int64_t offset;
    bool summed = false;
  };

  /// The views are empty for a layer that the program does not run.
  struct Use {
    const Parameter* parameter;
    size_t owner;
    View value;
    View gradient;
  };

  void add_use(const Parameter& parameter, const Lowering::Layer& layer, size_t k) {
    const View value = layer.parameters.empty() ? View{} : layer.parameters[k];
    const size_t owner = std::find_if(owners_.begin(), owners_.end(),
                                      [&](const Owner& other) {
                                        return !parameter.shared_as.empty() &&
                                               other.parameter->shared_as == parameter.shared_as;
                                      }) -
                         owners_.begin();
    if (owner == owners_.size())
      owners_.push_back({&parameter, value, std::exchange(size_, size_ + parameter.tensor.size())});
    if (owners_[owner].parameter->tensor.size() != parameter.tensor.size())
      refuse("the parameters shared as '{}' differ in size", parameter.shared_as);
    if (owners_[owner].value.data == nullptr) owners_[owner].value = value;
    const bool learns = !layer.parameter_gradients.empty() && parameter.rate_factor != 0;
    uses_.push_back({&parameter, owner, value, learns ? layer.parameter_gradients[k] : View{}});
  }

  void descend(const Owner& owner, float rate, float scale) {
    const View& w = owner.value;
    const View g = part(sums_, owner);
    const View first = part(moments_[0], owner);
    device_.launch(body::Regularise{scale, rule_.decay * owner.parameter->decay_factor, rule_.l1},
                   {g, g, w});
    if (rule_.method == UpdateRule::Method::adam) {
      const View second = part(moments_[1], owner);
      device_.launch(body::Combine{rule_.momentum, 1 - rule_.momentum}, {first, first, g});
      device_.launch(body::AverageSquare{rule_.momentum2}, {second, second, g});
      return device_.launch(body::AdamStep{rate, rule_.delta}, {w, w, first, second});
    }
    const bool looks_ahead = rule_.method == UpdateRule::Method::nesterov;
    device_.launch(body::Combine{rule_.momentum, rate}, {first, first, g});
    if (looks_ahead) device_.launch(body::Combine{rule_.momentum, rate}, {g, first, g});
    device_.launch(body::Combine{1, -1}, {w, w, looks_ahead ? g : first});
  }

  void spread_and_load() {
    for (const Use& use : uses_) {
      const View& owned = owners_[use.owner].value;
      if (use.value.data != nullptr && use.value.data != owned.data)
        device_.launch(body::Scaled{}, {use.value, owned});
    }
    for (const Lowering::Layer& layer : lowering_.layers()) {
      if (layer.kernel) layer.kernel->load();
    }
  }

  static View part(const Buffer& all, const Owner& owner) {
    return View::vector(all.get() + owner.offset, owner.parameter->tensor.size());
  }

  std::vector<float> fetched(const View& view) const {
    std::vector<float> values(view.size());
    device_.download(values, view.data);
    return values;
  }

  KernelDevice& device_;
  const Lowering& lowering_;
  UpdateRule rule_;
  std::vector<Owner> owners_;
  std::vector<Use> uses_;
  int64_t size_ = 0;
  Buffer sums_;
  std::vector<Buffer> moments_;
};

}  // namespace

std::unique_ptr<Optimiser> make_optimiser(KernelDevice& device, const Graph& graph,
                                          const Lowering& lowering, const UpdateRule& rule) {
  return std::make_unique<KernelOptimiser>(device, graph, lowering, rule);
}

}  // namespace prune::kernels
