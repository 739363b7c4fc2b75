#include "prune/rebuild/rebuild.h"

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
#include "prune/rebuild/packing.h"
#include "prune/rebuild/softening.h"
#include "prune/surgery/narrow.h"
#include "prune/surgery/weights.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/memory.h"

namespace prune {
namespace {

/// Another term of the sum that a layer feeds. The layer makes up for that term's error.
struct Shortcut {
  ValueId value;
  float factor;
};

/// The other terms, if `node` is the last layer with weights that its sum waits for.
std::vector<Shortcut> shortcuts_of(const Graph& graph, int index) {
  const ValueId output = graph.nodes[index].output();
  const int next = graph.sole_consumer(output);
  const Eltwise* sum = next < 0 ? nullptr : graph.nodes[next].as<Eltwise>();
  if (sum == nullptr || sum->kind != Eltwise::Kind::sum || !is_runnable(graph, graph.nodes[next]))
    return {};
  const std::vector<ValueId>& terms = graph.nodes[next].inputs;
  float own = 0;
  for (size_t i = 0; i < terms.size(); ++i) own += terms[i] == output ? sum->coefficient(i) : 0;
  std::vector<Shortcut> shortcuts;
  for (size_t i = 0; i < terms.size() && own != 0; ++i) {
    if (terms[i] == output) continue;
    if (graph.shape(terms[i]) != graph.shape(output)) return {};
    for (const int step : graph.schedule(cut_before(graph, index), {terms[i]})) {
      if (graph.nodes[step].is_linear()) return {};
    }
    shortcuts.push_back({terms[i], sum->coefficient(i) / own});
  }
  return shortcuts;
}

/// Whether nothing sees the value's negative part. Max pooling may come before the ReLU.
bool is_rectified(const Graph& graph, ValueId value) {
  const int next = graph.sole_consumer(value);
  if (next < 0) return false;
  const Node& node = graph.nodes[next];
  return (node.is<Activation>() && node.as<Activation>()->zeroes_negatives()) ||
         (node.is<Pooling>() && node.as<Pooling>()->kind == Pooling::Kind::max &&
          is_rectified(graph, node.output()));
}

/// The original's and the compressed network's activations on one set of images.
struct Streams {
  Activations original;
  Activations compressed;
};

/// Rows gathered on the host, up to a limit.
class Reservoir {
 public:
  Reservoir(int64_t capacity, int d, int n)
      : capacity_(capacity),
        d_(d),
        n_(n),
        x_(reserved<float>(capacity * d)),
        y_(reserved<float>(capacity * n)) {}

  void add(const Rows& x, const FloatMatrix& y) {
    const int64_t room = capacity_ - std::ssize(y_) / n_;
    if (room >= x.count()) {
      x.append_to(x_);
    } else if (room > 0) {
      const FloatMatrix all = to_matrix(x);
      x_.insert(x_.end(), all.row(0), all.row(room));
    }
    y_.insert(y_.end(), y.row(0), y.row(std::min<int64_t>(room, y.rows())));
  }

  void join(const Calibration& calibration) {
    x_ = calibration.joined(std::move(x_));
    y_ = calibration.joined(std::move(y_));
  }

  Samples take() {
    const int rows = static_cast<int>(y_.size() / n_);
    return {{rows, d_, std::move(x_)}, {rows, n_, std::move(y_)}};
  }

 private:
  int64_t capacity_;
  int d_;
  int n_;
  std::vector<float> x_;
  std::vector<float> y_;
};

class Rebuilder {
 public:
  Rebuilder(const Calibration& calibration, const Original& original, const Plan& plan,
            FitStore& store, int64_t cache_bytes)
      : calibration_(calibration),
        store_(store),
        original_(original.graph),
        groups_(original.groups),
        plan_(plan),
        result_(unfitted(narrowed(original_, groups_, plan.kept), original_)),
        fitted_(streams(calibration.own_images(), cache_bytes)),
        held_out_(streams(calibration.own_held_out(), cache_bytes)) {}

  Rebuilt run() && {
    double work = 0;
    for (const int index : plan_.refitted) work += work_of(index);
    Stage stage(calibration_.context.log, "Rebuild", work);
    for (const int index : plan_.refitted) {
      stage.set_detail(original_.nodes[index].name);
      fit(index, [&] {
        stage.advance(work_of(index) / (fitted_.original.batches() + held_out_.original.batches()));
      });
    }
    if (ends_with_class_scores()) soften(plan_.refitted.back());
    return std::move(result_);
  }

 private:
  Streams streams(const std::vector<int>& images, int64_t cache_bytes) const {
    const double share =
        static_cast<double>(images.size()) /
        static_cast<double>(calibration_.own_images().size() + calibration_.held_out.size());
    const auto one = [&] {
      return Activations(*calibration_.context.device, calibration_.source, images,
                         calibration_batch(original_),
                         static_cast<int64_t>(share * cache_bytes / 2));
    };
    return {one(), one()};
  }

  PositionSampler sampler_of(int index) const {
    return fitting_sampler(calibration_, original_, original_.nodes[index],
                           plan_.ranks[index].spatial > 0);
  }

  /// Roughly, in MACs for one image: the layer itself, and its rows' products.
  double work_of(int index) const {
    const Node& node = original_.nodes[index];
    const double d = std::min(patch_size(node), kMaxGramColumns);
    return static_cast<double>(costs_of(original_, node).macs()) +
           sampler_of(index).per_image() * d * d / 4;
  }

  /// Calls `take` with each batch's patches and the outputs wanted of them.
  template <class Take>
  void sample(Streams& streams, int index, int at, const PositionSampler& sampler, Take take) {
    const Node& node = original_.nodes[index];
    const std::vector<int> outputs = groups_.kept_of(node.output(), plan_.kept);
    const std::vector<Shortcut> shortcuts = shortcuts_of(original_, index);
    std::vector<ValueId> from_original{node.output()};
    std::vector<ValueId> from_compressed{node.input()};
    for (const Shortcut& shortcut : shortcuts) {
      from_original.push_back(shortcut.value);
      from_compressed.push_back(shortcut.value);
    }
    streams.original.begin_pass(original_, from_original, cut_before(original_, index + 1));
    streams.compressed.begin_pass(result_.graph, from_compressed, cut_before(result_.graph, at));
    for (int batch = 0; batch < streams.original.batches(); ++batch) {
      Program& original = streams.original.run(batch);
      Program& compressed = streams.compressed.run(batch);
      const std::vector<Position> positions = sampler.in(streams.original.images(batch));
      FloatMatrix y = to_matrix(*original.sample(node.output(), {}, positions)).columns_at(outputs);
      for (const auto& [value, factor] : shortcuts) {
        y.add(to_matrix(*original.sample(value, {}, positions)).columns_at(outputs), factor);
        y.add(to_matrix(*compressed.sample(value, {}, positions)), -factor);
      }
      take(*compressed.sample(node.input(), linear_window(original_, node), positions), y);
    }
    streams.original.end_pass();
    streams.compressed.end_pass();
  }

  Evidence gather(int index, int at, const FitRequest& request, const std::function<void()>& tick) {
    const Node& node = original_.nodes[index];
    const int d = request.original.weight.rows();
    const int n = request.original.weight.columns();
    const PositionSampler sampler = sampler_of(index);
    const int64_t rows = sampler.per_image() * std::ssize(calibration_.fitted);
    const bool dual =
        d > kMaxGramColumns || (rows < d && request.spatial_rank == 0 && groups_of(node) == 1);
    const auto gram = dual ? nullptr : calibration_.make_gram(d, n, sampler.per_image());
    const int64_t capacity = dual ? std::min<int64_t>(reservoir_rows(d + n), kMaxGramColumns)
                             : request.rectified ? reservoir_rows(d + n)
                                                 : 0;
    Reservoir kept(calibration_.own_rows(capacity, sampler.per_image()), d, n);
    sample(fitted_, index, at, sampler, [&](const Rows& x, const FloatMatrix& y) {
      if (gram) gram->add(x, y.values());
      kept.add(x, y);
      tick();
    });
    const PositionSampler held_sampler = held_out_sampler(calibration_, original_, node);
    Reservoir held(held_sampler.per_image() * std::ssize(calibration_.held_out), d, n);
    sample(held_out_, index, at, held_sampler, [&](const Rows& x, const FloatMatrix& y) {
      held.add(x, y);
      tick();
    });
    kept.join(calibration_);
    return {gram ? calibration_.moments_of(*gram, node) : Moments{}, kept.take(), held.take()};
  }

  void fit(int index, const std::function<void()>& tick) {
    const Node& node = original_.nodes[index];
    const Ranks& ranks = plan_.ranks[index];
    const int at = result_.graph.producer(node.output());
    const FitRequest request{
        affine_of(result_.graph.nodes[at]),
        linear_window(original_, node).x.size,
        ranks.spatial,
        ranks.channel,
        plan_.relu_aware && groups_of(node) == 1 && is_rectified(original_, node.output()),
        ranks.pieces() > 1
            ? plan_.metrics[index].restricted(groups_.kept_of(node.output(), plan_.kept))
            : Metric()};
    std::optional<LayerFit> layer = store_.recall(plan_, index);
    if (!layer) {
      release_free_memory();
      Evidence evidence = gather(index, at, request, tick);
      release_free_memory();
      separate_groups(evidence.moments, groups_of(node));
      layer = calibration_.context.agreed([&] { return fit_layer(std::move(evidence), request); });
      store_.record(plan_, index, *layer);
    }
    split_layer(result_.graph, at, ranks);
    store_weights(result_.graph, at, std::move(layer->weights));
    result_.errors[index] = layer->errors;
    for (const int twin : twins_of(original_, node)) {
      if (twin == index) continue;
      Node& copy = result_.graph.nodes[result_.graph.producer(original_.nodes[twin].output())];
      const Affine map = affine_of(result_.graph.nodes[at]);
      set_weight(copy, map.weight);
      set_bias(copy, map.bias);
    }
  }

  bool ends_with_class_scores() const {
    if (plan_.refitted.empty()) return false;
    const Node& last = original_.nodes[plan_.refitted.back()];
    // Scaling would spoil an embedding or a regression that was mistaken for scores.
    const Answers answers = answers_of(original_);
    return last.output() == answers.classes && !answers.guessed &&
           twins_of(original_, last).size() <= 1;
  }

  void soften(int index) {
    const ValueId scores = original_.nodes[index].output();
    const size_t classes = original_.shape(scores).size();
    Softening softening;
    for (Streams* streams : {&fitted_, &held_out_}) {
      streams->original.begin_pass(original_, {scores}, {});
      streams->compressed.begin_pass(result_.graph, {scores}, {});
      for (int batch = 0; batch < streams->original.batches(); ++batch) {
        std::vector<float> wanted(streams->original.images(batch).size() * classes);
        std::vector<float> given(wanted.size());
        streams->original.run(batch).read(scores, wanted);
        streams->compressed.run(batch).read(scores, given);
        for (size_t at = 0; at < wanted.size(); at += classes)
          softening.add({&wanted[at], classes}, {&given[at], classes});
      }
    }
    calibration_.add_up(softening.divergences);
    const float factor = softening.best_factor();
    for (Parameter& parameter : result_.graph.nodes[result_.graph.producer(scores)].parameters) {
      for (float& value : parameter.tensor.mutable_values()) value *= factor;
    }
  }

  const Calibration& calibration_;
  FitStore& store_;
  const Graph& original_;
  const ChannelGroups& groups_;
  const Plan& plan_;
  Rebuilt result_;
  Streams fitted_;
  Streams held_out_;
};

}  // namespace

Rebuilt rebuild(const Calibration& calibration, const Original& original, const Plan& plan,
                FitStore& store, int64_t cache_bytes) {
  return Rebuilder(calibration, original, plan, store, cache_bytes).run();
}

}  // namespace prune
