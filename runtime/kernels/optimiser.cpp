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
      if (const auto own = rule.whitenings.find(static_cast<int>(index));
          own != rule.whitenings.end())
        whiten(uses_[uses_.size() - graph.nodes[index].parameters.size()], own->second);
    }
    size_ = (size_ / kParts + 1) * kParts;
    sums_ = device.allocate(size_);
    for (int k = rule.method == UpdateRule::Method::adam ? 2 : 1; k > 0; --k)
      moments_.push_back(device.allocate(size_));
    if (largest_whitened_ > 0) scratch_ = device.allocate(2 * largest_whitened_);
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
    // Adam's averages start at zero, and fall short by these factors.
    const bool is_adam = rule_.method == UpdateRule::Method::adam;
    const double first = is_adam ? 1 - std::pow(rule_.momentum, step) : 1;
    const double second = is_adam ? std::sqrt(1 - std::pow(rule_.momentum2, step)) : 1;
    device_.timed({}, [&] {
      for (Owner& owner : owners_) {
        if (!std::exchange(owner.summed, false)) continue;
        const View g = part(sums_, owner);
        const Parameter& parameter = *owner.parameter;
        device_.launch(body::Regularise{scale, rule_.decay * parameter.decay_factor, rule_.l1},
                       {g, g, owner.value});
        if (owner.of_channels || owner.of_taps) {
          descend_whitened(owner, rate * static_cast<float>(second) * parameter.rate_factor);
        } else {
          descend(owner, rate * static_cast<float>(second / first) * parameter.rate_factor);
        }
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
    // Its whitening.
    Buffer of_channels{};
    Buffer of_taps{};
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

  void whiten(const Use& weight, const Whitening& whitening) {
    Owner& owner = owners_[weight.owner];
    if (whitening.of_channels.has_values())
      owner.of_channels = device_.constant(whitening.of_channels);
    if (whitening.of_taps.has_values()) owner.of_taps = device_.constant(whitening.of_taps);
    largest_whitened_ = std::max(largest_whitened_, owner.parameter->tensor.size());
  }

  /// Writes Pg to `result`.
  void multiply_by_whitening(const Owner& owner, float* result) {
    const auto& dims = owner.parameter->tensor.dims();
    const int filters = static_cast<int>(dims[0]);
    const int channels = static_cast<int>(dims[1]);
    const int taps = static_cast<int>(dims[2] * dims[3]);
    const MatrixView of_channels{owner.of_channels.get(), channels, channels};
    const MatrixView of_taps{owner.of_taps.get(), taps, taps};
    const MatrixView g{part(sums_, owner).data, filters * channels, taps};
    if (!owner.of_channels) return device_.multiply({result, g.rows, taps}, g, of_taps, false);
    if (!owner.of_taps)
      return device_.multiply({result, filters, channels}, {g.data, filters, channels}, of_channels,
                              false);
    // The first product brings the taps to the front, so that the channels are last for the second.
    float* first = scratch_.get();
    float* second = first + largest_whitened_;
    device_.multiply({first, taps, g.rows}, of_taps, g.t(), false);
    device_.multiply({second, taps * filters, channels}, {first, taps * filters, channels},
                     of_channels, false);
    const Shape shape{taps, filters, channels};
    device_.copy(View::of(result, 1, shape, kChannelsLast),
                 View::of(second, 1, shape, kChannelsFirst));
  }

  /// The first moment holds Pg, and the second begins with each filter's mean of gᵀPg.
  void descend_whitened(const Owner& owner, float rate) {
    const int filters = static_cast<int>(owner.parameter->tensor.dims()[0]);
    const auto by_filter = [&](const View& view) {
      return View{view.data, 1, {filters, static_cast<int>(view.size() / filters), 1}};
    };
    const View step = part(moments_[0], owner);
    const View means = View::vector(part(moments_[1], owner).data, filters);
    const View sizes = View::vector(scratch_.get(), filters);
    multiply_by_whitening(owner, step.data);
    device_.launch(body::Sum<body::Product>{},
                   {sizes, by_filter(step), by_filter(part(sums_, owner))});
    device_.launch(body::Combine{rule_.momentum2, 1 - rule_.momentum2, 0}, {means, means, sizes});
    device_.launch(body::InverseDeviation{rule_.delta * rule_.delta}, {sizes, means});
    device_.launch(body::Stretch{}, {by_filter(step), by_filter(step), sizes});
    device_.launch(body::Combine{1, -rate}, {owner.value, owner.value, step});
  }

  void descend(const Owner& owner, float rate) {
    const View& w = owner.value;
    const View g = part(sums_, owner);
    const View first = part(moments_[0], owner);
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
  int64_t largest_whitened_ = 0;
  Buffer scratch_;  ///< Twice that.
};

}  // namespace

std::unique_ptr<Optimiser> make_optimiser(KernelDevice& device, const Graph& graph,
                                          const Lowering& lowering, const UpdateRule& rule) {
  return std::make_unique<KernelOptimiser>(device, graph, lowering, rule);
}

}  // namespace prune::kernels
