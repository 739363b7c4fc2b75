#include "prune/rebuild/rebuild.h"

#include <algorithm>
#include <climits>
#include <map>
#include <optional>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
#include "prune/rebuild/packing.h"
#include "prune/rebuild/shortcuts.h"
#include "prune/rebuild/softening.h"
#include "prune/rebuild/use.h"
#include "prune/surgery/narrow.h"
#include "prune/surgery/resize.h"
#include "prune/surgery/weights.h"
#include "prune/survey/objects.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"
#include "runtime/memory.h"

namespace prune {
namespace {

/// The networks' activations on one set of images.
struct Streams {
  Activations original;  ///< At the plan's resolution.
  Activations compressed;
  Activations full_size;  ///< The original's, for the head of a network of a lower resolution.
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

/// The first of a plan's layers that is fitted to all the images. Those before it have maps so
/// large that `few` give them rows to spare, and such maps are the dearest to keep or to compute
/// again.
int first_of_small_maps(const Plan& plan, const Graph& graph, const Calibration& few) {
  constexpr int64_t kRowsForEachInput = 100;
  const auto first = std::ranges::find_if(plan.refitted, [&](int index) {
    const Node& node = graph.nodes[index];
    return std::ssize(few.fitted) * positions_of(graph, node).area() <
           kRowsForEachInput * patch_size(node);
  });
  return first == plan.refitted.end() ? INT_MAX : *first;
}

class Rebuilder {
 public:
  Rebuilder(const Calibration& calibration, const Original& original, const Plan& plan,
            FitStore& store, int64_t cache_bytes)
      : calibration_(calibration),
        store_(store),
        full_size_(original),
        original_(at_resolution(original, plan.outline)),
        groups_(original.groups),
        plan_(plan),
        head_(plan.outline.input.known() ? head_of(original.graph) : INT_MAX),
        images_(inputs_for(original_, calibration.variants, plan.outline.zoom)),
        result_(
            unfitted(outlined(narrowed(original.graph, groups_, plan.kept), original, plan.outline),
                     original_)),
        few_(calibration.with_fewer(
            std::max(kFewestImages, images_within(kMacsOfFew, original.graph)))),
        small_maps_(
            few_.images() < calibration.images() ? first_of_small_maps(plan, original_, few_) : 0),
        cache_bytes_(cache_bytes),
        held_out_(streams(calibration.own_held_out(), kHeldOutShare)) {}

  /// In place of what the plan makes of the original.
  void start_from(WithQuantisers quantised, std::vector<int> levels) {
    result_.graph = std::move(quantised.graph);
    rounded_ = std::move(quantised.stand_ins);
    levels_ = std::move(levels);
  }

  Rebuilt run() && {
    for (const int index : plan_.refitted)
      image_counts_[index] =
          std::ssize(calibration_for(index).fitted) * sampler_of(index).variants();
    double work = 0;
    for (const int index : plan_.refitted) work += work_of(index);
    Stage stage(calibration_.context.log, "Rebuild", work);
    for (const int index : plan_.refitted) {
      stage.set_detail(original_.nodes[index].name);
      const int images = sampler_of(index).variants() *
                             static_cast<int>(calibration_for(index).own_images().size()) +
                         static_cast<int>(calibration_.held_out.size());
      const double share = work_of(index);
      fit(index, [&](size_t done) { stage.advance(share * static_cast<double>(done) / images); });
    }
    // Scaling would spoil an embedding or a regression that was mistaken for scores.
    if (ends_with_scores() && !answers_of(original_).classifying()->is_guessed)
      soften(plan_.refitted.back());
    result_.graph = as_written(std::move(result_.graph), full_size_, plan_.outline);
    return std::move(result_);
  }

 private:
  static constexpr double kMostHeadMacs = 1e12;
  static constexpr double kMacsOfFew = 4e11;
  static constexpr int64_t kFewestImages = 256;
  static constexpr double kHeldOutShare = 0.1;  ///< Of the cache.

  /// Is told how many more images are done.
  using Tick = std::function<void(size_t)>;

  int most_variants() const {
    int most = 1;
    for (const int index : plan_.refitted) most = std::max(most, sampler_of(index).variants());
    return most;
  }

  Streams streams(const std::vector<int>& images, double share) const {
    const auto one = [&](const ImageSource& source) {
      return Activations(*calibration_.context.device, source, images,
                         calibration_batch(full_size_.graph, *calibration_.context.device),
                         static_cast<int64_t>(share * static_cast<double>(cache_bytes_) / 2));
    };
    return {one(images_), one(images_), one(calibration_.variants)};
  }

  const Calibration& calibration_for(int index) const {
    return index < small_maps_ ? few_ : calibration_;
  }

  Streams& fitted_for(int index) {
    const Calibration& calibration = calibration_for(index);
    if (std::exchange(fitted_to_, &calibration) != &calibration)
      fitted_.emplace(streams(calibration.with_variants(calibration.own_images(), most_variants()),
                              1 - kHeldOutShare));
    return *fitted_;
  }

  /// Maps of two sizes cannot be compared, so only the head is fitted to the original itself.
  const Graph& reference_for(int index) const {
    return index < head_ ? original_ : full_size_.graph;
  }

  Activations& reference_in(Streams& streams, int index) const {
    if (index < head_) return streams.original;
    streams.original.forget();
    return streams.full_size;
  }

  PositionSampler sampler_of(int index) const {
    const Graph& graph = reference_for(index);
    const Calibration& calibration = calibration_for(index);
    // Rounding disturbs a layer so little that fewer rows will do.
    if (!levels_.empty()) return survey_sampler(calibration, graph, graph.nodes[index]);
    // Each variant for the head costs a whole pass at full size, and gives it a single row.
    return fitting_sampler(
        index < head_ ? calibration : calibration.with_variants_within(kMostHeadMacs, graph), graph,
        graph.nodes[index], plan_.ranks[index].spatial > 0);
  }

  int64_t images_for(int index) const { return image_counts_.at(index); }

  /// Roughly, in MACs: the products of the layer's rows, and the layers that its images go through.
  /// Those that an earlier fit used go on from there.
  double work_of(int index) const {
    const auto own = std::ranges::find(plan_.refitted, index);
    const bool begins = own == plan_.refitted.begin() || (index >= head_ && own[-1] < head_);
    int64_t used = 0;
    for (auto earlier = plan_.refitted.begin(); earlier != own && !begins; ++earlier)
      used = std::max(used, std::min(images_for(*earlier), images_for(index)));
    const double d = std::min(patch_size(original_.nodes[index]), kMaxGramColumns);
    double work =
        static_cast<double>(images_for(index) * sampler_of(index).per_image()) * d * d / 2 +
        4 * d * d * d;
    for (int node = 0; node <= index; ++node) {
      const int64_t images = images_for(index) - (!begins && node < own[-1] ? used : 0);
      work += static_cast<double>(images * costs_of(original_, original_.nodes[node]).macs());
    }
    return work;
  }

  /// Whether the compressed network has its final value for a node's input once `index` is reached.
  bool is_ready(const Node& node, int index) const {
    return std::ranges::none_of(
        original_.schedule(cut_before(original_, index), {node.input()}), [&](int step) {
          const int first = twins_of(original_, original_.nodes[step]).front();
          return first >= index && contains(plan_.refitted, first);
        });
  }

  /// The layer, and those of its twins whose inputs are ready. Each has rows in proportion to its
  /// map.
  std::vector<Use> uses_of(int index, const PositionSampler& sampler) const {
    const auto stand_in = [&](ValueId value) {
      return rounded_.empty() ? stand_in_for(value, full_size_, plan_.outline) : rounded_[value];
    };
    std::vector<Use> uses;
    for (const int twin : twins_of(original_, original_.nodes[index])) {
      const Node& node = original_.nodes[twin];
      if (twin != index && (twin >= head_ || !is_ready(node, index))) continue;
      uses.emplace_back(original_, twin, groups_.kept_of(node.output(), plan_.kept),
                        sampler.as_dense_on(positions_of(original_, node)), stand_in);
    }
    return uses;
  }

  static int rows_per_image(const std::vector<Use>& uses) {
    int rows = 0;
    for (const Use& use : uses) rows += use.sampler().per_image();
    return rows;
  }

  /// Calls `take` with each batch's patches and the outputs wanted of them.
  template <class Take>
  void sample(Streams& streams, int index, int at, const std::vector<Use>& uses, const Tick& tick,
              Take take) {
    std::vector<ValueId> from_original;
    std::vector<ValueId> from_compressed;
    for (const Use& use : uses) use.add_needs(from_original, from_compressed);
    Activations& reference = reference_in(streams, index);
    reference.begin_pass(reference_for(index), from_original, cut_before(original_, index + 1));
    streams.compressed.begin_pass(result_.graph, from_compressed, cut_before(result_.graph, at));
    for (int batch = 0; batch < reference.batches(); ++batch) {
      const auto images =
          calibration_.first_variants(reference.images(batch), uses[0].sampler().variants());
      if (images.empty()) break;
      Program& original = reference.run(batch);
      Program& compressed = streams.compressed.run(batch);
      for (const Use& use : uses) {
        const auto [x, y] = use.rows(original, compressed, images);
        take(*x, y);
      }
      tick(images.size());
    }
    reference.end_pass();
    streams.compressed.end_pass();
  }

  Evidence gather(int index, int at, const FitRequest& request, const Tick& tick) {
    const Node& node = original_.nodes[index];
    const Calibration& calibration = calibration_for(index);
    const int d = request.original.weight.rows();
    const int n = request.original.weight.columns();
    const std::vector<Use> uses = uses_of(index, sampler_of(index));
    const int per_image = rows_per_image(uses);
    const bool dual =
        d > kMaxGramColumns || (images_for(index) * per_image < d && request.spatial_rank == 0 &&
                                request.levels == 0 && node.is_linear() && groups_of(node) == 1);
    const auto gram = dual ? nullptr : calibration.make_gram(d, n, per_image);
    const int64_t capacity = dual ? std::min<int64_t>(reservoir_rows(d + n), kMaxGramColumns)
                             : request.rectified || request.rescales ? reservoir_rows(d + n)
                                                                     : 0;
    Reservoir kept(calibration.own_rows(capacity, per_image, uses[0].sampler().variants()), d, n);
    sample(fitted_for(index), index, at, uses, tick, [&](const Rows& x, const FloatMatrix& y) {
      if (gram) gram->add(x, y.values());
      kept.add(x, y);
    });
    const std::vector<Use> held_uses =
        uses_of(index, held_out_sampler(calibration, original_, node));
    Reservoir held(rows_per_image(held_uses) * std::ssize(calibration.held_out), d, n);
    sample(held_out_, index, at, held_uses, tick,
           [&](const Rows& x, const FloatMatrix& y) { held.add(x, y); });
    kept.join(calibration);
    Evidence evidence{gram ? calibration.moments_of(*gram, node) : Moments{}, kept.take(),
                      held.take()};
    separate_groups(evidence.moments, groups_of(node));
    if (node.is<Deconvolution>()) leave_means_in(evidence.moments);
    return evidence;
  }

  void fit(int index, const Tick& tick) {
    const Node& node = original_.nodes[index];
    const Ranks& ranks = plan_.ranks[index];
    const int at = result_.graph.producer(node.output());
    const FitRequest request{
        affine_of(result_.graph.nodes[at]),
        linear_window(original_, node).x.size,
        ranks.spatial,
        ranks.channel,
        plan_.relu_aware && node.is_linear() && groups_of(node) == 1 &&
            is_rectified(original_, node.output()),
        ranks.pieces() > 1
            ? plan_.metrics[index].restricted(groups_.kept_of(node.output(), plan_.kept))
            : Metric(),
        levels_.empty() ? 0 : levels_[index],
        index == plan_.refitted.back() && ends_with_scores() && !original_.has_first_defaults,
        !original_.has_first_defaults};
    std::optional<LayerFit> layer = store_.recall(plan_, index);
    if (!layer) {
      release_free_memory();
      Evidence evidence = gather(index, at, request, tick);
      release_free_memory();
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
      if (!levels_.empty() && levels_[twin] > 0)
        copy.parameters[0].scales = result_.graph.nodes[at].parameters[0].scales;
    }
  }

  /// Whether the last layer that is fitted gives class scores, in floats.
  bool ends_with_scores() const {
    if (plan_.refitted.empty() || !levels_.empty()) return false;
    const Node& last = original_.nodes[plan_.refitted.back()];
    const Answers answers = answers_of(original_);
    return last.output() == answers.classes && answers.classifying()->kind->traits().is_softened &&
           twins_of(original_, last).size() <= 1;
  }

  void soften(int index) {
    const ValueId scores = original_.nodes[index].output();
    const size_t classes = original_.shape(scores).size();
    Softening softening;
    for (Streams* streams : {&fitted_for(index), &held_out_}) {
      Activations& reference = reference_in(*streams, index);
      reference.begin_pass(reference_for(index), {scores}, {});
      streams->compressed.begin_pass(result_.graph, {scores}, {});
      for (int batch = 0; batch < reference.batches(); ++batch) {
        std::vector<float> wanted(calibration_.first_variants(reference.images(batch), 1).size() *
                                  classes);
        if (wanted.empty()) break;
        std::vector<float> given(wanted.size());
        reference.run(batch).read(scores, wanted);
        streams->compressed.run(batch).read(scores, given);
        for (size_t at = 0; at < wanted.size(); at += classes)
          softening.add({&wanted[at], classes}, {&given[at], classes});
      }
    }
    calibration_.add_up(softening.divergences);
    const float factor = softening.best_factor(original_.has_first_defaults ? 1 : INFINITY);
    for (Parameter& parameter : result_.graph.nodes[result_.graph.producer(scores)].parameters) {
      for (float& value : parameter.tensor.mutable_values()) value *= factor;
    }
  }

  const Calibration& calibration_;
  FitStore& store_;
  const Original& full_size_;
  Graph original_;  ///< At the plan's resolution.
  const ChannelGroups& groups_;
  const Plan& plan_;
  int head_;
  ResizedImages images_;
  Rebuilt result_;
  Calibration few_;
  int small_maps_;
  int64_t cache_bytes_;
  std::map<int, int64_t> image_counts_;  ///< By refitted node, with their variants.
  const Calibration* fitted_to_ = nullptr;
  std::optional<Streams> fitted_;
  Streams held_out_;
  // Empty unless it quantises.
  std::vector<ValueId> rounded_;
  std::vector<int> levels_;
};

}  // namespace

Rebuilt rebuild(const Calibration& calibration, const Original& original, const Plan& plan,
                FitStore& store, int64_t cache_bytes) {
  const Calibration attending =
      plan.refitted.empty()
          ? calibration
          : attending_to_objects(calibration, at_resolution(original, plan.outline));
  return Rebuilder(attending, original, plan, store, cache_bytes).run();
}

Graph refit_quantised(const Calibration& calibration, const Graph& graph, WithQuantisers quantised,
                      const std::vector<int>& levels, int64_t cache_bytes) {
  const Original original{graph, graph, find_channel_groups(graph)};
  Plan plan = unchanged_plan(original);
  plan.relu_aware = false;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (levels[index] > 0 && is_refittable(graph, node) && twins_of(graph, node).front() == index)
      plan.refitted.push_back(index);
  }
  FitStore none;
  Rebuilder rebuilder(calibration, original, plan, none, cache_bytes);
  rebuilder.start_from(std::move(quantised), levels);
  return std::move(rebuilder).run().graph;
}

}  // namespace prune
