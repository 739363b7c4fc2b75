#include "prune/evaluate/evaluate.h"

#include <algorithm>
#include <deque>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/confidence.h"
#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

/// Several images' maps, by the linear resize that `in_place_of` would add.
std::vector<float> enlarged(std::span<const float> maps, Shape from, const Shape& to) {
  Resize op;
  op.size = {to.h, to.w};
  from.c = static_cast<int>(std::ssize(maps) / from.area());
  std::vector<float> result(from.c * to.area());
  resample(maps, from, resizing_map(op, kRows, from.h, to.h),
           resizing_map(op, kColumns, from.w, to.w), result);
  return result;
}

/// Two files may give the same tensor, which their graphs hold with its axes in other places. This
/// gives where each of the second's numbers lies among the first's. It is empty if that is not so.
std::vector<int64_t> order_between(const Value& own, const Value& other) {
  if (own.shape == other.shape || own.shape.size() != other.shape.size() || !own.form ||
      !other.form)
    return {};
  const auto offsets = [](const Value& value) {
    Factors factors = value.form->flat();
    std::erase_if(factors, [](const Factor& factor) { return factor.axis >= kImages; });
    return offsets_of(factors, {value.shape.area(), value.shape.w, 1});
  };
  const auto per_image = [](const Form& form) {
    Dims dims = form.dims();
    if (const int axis = form.axis_along(kImages); axis >= 0) dims[axis] /= form.images();
    return dims;
  };
  if (per_image(*own.form) != per_image(*other.form)) return {};
  const std::vector<int64_t> from = offsets(own);
  const std::vector<int64_t> to = offsets(other);
  std::vector<int64_t> order(from.size());
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  return order;
}

std::vector<float> reordered(std::span<const float> images, const std::vector<int64_t>& order) {
  std::vector<float> result;
  for (size_t first = 0; first < images.size(); first += order.size()) {
    for (const int64_t offset : order) result.push_back(images[first + offset]);
  }
  return result;
}

/// One network of a test.
class Scorer {
 public:
  /// `baseline` is null for the first.
  Scorer(const Network& network, const Scorer* baseline, const ImageSource& source,
         const std::vector<int>& images, int batch, Device& device, bool keeps_output)
      : graph_(*network.graph),
        answers_(answers_of(graph_)),
        baseline_(baseline != nullptr ? *baseline : *this),
        annotations_(source.annotations.get()),
        images_(inputs_for(graph_, source)),
        reader_(images_, images, batch),
        runner_(network.runner) {
    std::vector<ValueId> outputs = answers_.values;
    if (keeps_output && !contains(outputs, graph_.outputs.back()))
      outputs.push_back(graph_.outputs.back());
    if (!runner_) runner_ = runner_on(device, graph_, outputs, batch);
    require_like_baseline();
    for (size_t k = 0; k < answers_.all.size(); ++k)
      tallies_.push_back(judged(k).kind->tally(baseline_.answers_.all[k].is_guessed));
  }

  /// The baseline has run the same batch.
  void run(int batch, bool labels_fit) {
    const std::span<const int> indices = reader_.indices(batch);
    const bool shares_input = compares() && has_baselines_input();
    if (!shares_input) input_ = reader_.read(batch);
    read_ = runner_(shares_input ? baseline_.input_ : input_);
    values_.clear();
    readings_.assign(answers_.all.size(), {});
    for (size_t k = 0; k < answers_.all.size(); ++k) {
      const Answer& answer = answers_.all[k];
      std::vector<float>& own =
          values_.emplace_back(read_answer(read_, graph_, answer, indices.size()));
      if (!all_finite(own))
        refuse(
            "the network's outputs overflow or are not numbers; check the weights and the "
            "preprocessing");
      if (const std::vector<int64_t> order = order_for(answer, judged(k)); !order.empty()) {
        own = reordered(own, order);
      } else if (answer.shape != judged(k).shape) {
        own = enlarged(own, answer.shape, judged(k).shape);
      }
      for (size_t slot = 0; slot < indices.size(); ++slot)
        tally(k, slot, indices[slot], labels_fit);
    }
    count_ += static_cast<int>(indices.size());
  }

  void append_output(size_t images, std::vector<float>& to) const {
    const size_t size = images * graph_.shape(graph_.outputs.back()).size();
    to.resize(to.size() + size);
    read_(graph_.outputs.back(), std::span(to).last(size));
  }

  Quality result() const {
    std::vector<Quality> outputs;
    outputs.reserve(tallies_.size());
    for (size_t k = 0; k < tallies_.size(); ++k)
      tallies_[k]->report(outputs.emplace_back(Quality{
          .images = count_, .output = answers_.all[k].name, .kind = judged(k).kind->name()}));
    return worst_of(std::move(outputs));
  }

 private:
  bool compares() const { return &baseline_ != this; }
  bool has_baselines_input() const { return images_.shape() == baseline_.images_.shape(); }

  /// Networks of two sizes have other anchors, and are compared only by what they read there.
  bool has_own_anchors() const {
    return !has_baselines_input() && answers_.any(&Traits::has_anchors);
  }

  /// The kind and the shape in which an answer is judged. The baseline gives them, since a deploy
  /// file may not say what it holds.
  const Answer& judged(size_t k) const {
    const bool is_own = has_own_anchors() || answers_.all[k].kind->traits().has_anchors;
    return (is_own ? *this : baseline_).answers_.all[k];
  }

  std::vector<int64_t> order_for(const Answer& own, const Answer& wanted) const {
    if (own.shape == wanted.shape || own.values.size() > 1) return {};
    return order_between(graph_.values[own.values[0]], baseline_.graph_.values[wanted.values[0]]);
  }

  void require_like_baseline() const {
    const auto fit = [&](const Answer& own, const Answer& wanted) {
      return own.shape == wanted.shape || has_own_anchors() || !order_for(own, wanted).empty() ||
             (own.shape.c == wanted.shape.c && !has_baselines_input());
    };
    if (!std::ranges::equal(answers_.all, baseline_.answers_.all, fit))
      refuse("the two models cannot be compared: their outputs are {} and {}", baseline_.shapes(),
             shapes());
  }

  void tally(size_t k, size_t slot, int image, bool labels_fit) {
    const Answer& answer = judged(k);
    Tested tested{
        .given = of(k, slot), .shape = answer.shape, .annotations = annotations_, .image = image};
    const bool is_drawn = answer.kind->traits().is_drawn;
    tested.reading = answer.kind->read(
        tested.given, answer.shape,
        is_drawn ? (input_.empty() ? baseline_ : *this).images_.frame(image) : Box());
    if (compares()) tested.wanted_reading = &baseline_.readings_[k][slot];
    if (compares() && !has_own_anchors()) tested.wanted = baseline_.of(k, slot);
    if (labels_fit && baseline_.answers_.all[k].values.front() == baseline_.answers_.classes)
      tested.label = images_.label(image);
    tallies_[k]->add(tested);
    readings_[k].push_back(std::move(tested.reading));
  }

  std::string shapes() const {
    std::string text;
    for (const Answer& answer : answers_.all)
      text += (text.empty() ? "" : "+") + to_string(answer.shape);
    return text;
  }

  std::span<const float> of(size_t k, size_t slot) const {
    const size_t size = judged(k).shape.size();
    return {&values_[k][slot * size], size};
  }

  const Graph& graph_;
  Answers answers_;
  const Scorer& baseline_;
  const Annotations* annotations_;
  ResizedImages images_;
  BatchReader reader_;
  Runner runner_;
  std::vector<std::unique_ptr<Tally>> tallies_;
  int count_ = 0;

  // Of the latest batch. The last two are by answer.
  std::vector<float> input_;
  ValueReader read_;
  std::vector<std::vector<float>> values_;
  std::vector<std::vector<Reading>> readings_;
};

}  // namespace

Runner runner_on(Device& device, const Graph& graph, const std::vector<ValueId>& values,
                 int batch) {
  const std::shared_ptr<Program> program =
      device.compile(graph, {graph.fed_inputs(), values, {batch}});
  return [program, &graph](std::span<const float> images) -> ValueReader {
    feed(*program, graph, images);
    program->run();
    return std::bind_front(&Program::read, program);
  };
}

std::vector<Quality> evaluate(const std::vector<Network>& networks, const ImageSource& source,
                              const std::vector<int>& images, int batch, Context& context,
                              std::vector<float>* last_outputs) {
  batch = even_batch(batch, std::ssize(images));
  std::deque<Scorer> scorers;
  for (const Network& network : networks)
    scorers.emplace_back(network, scorers.empty() ? nullptr : &scorers.front(), source, images,
                         batch, *context.device, last_outputs != nullptr);
  const bool labels_fit = unknown_label(*networks.front().graph, source, images) == kNoLabel;

  const BatchReader batches(source, images, batch);
  Stage stage(context.log, "Test", batches.batches());
  for (int at = 0; at < batches.batches(); ++at) {
    for (Scorer& scorer : scorers) scorer.run(at, labels_fit);
    if (last_outputs != nullptr)
      scorers.back().append_output(batches.indices(at).size(), *last_outputs);
    stage.advance();
  }

  std::vector<Quality> results;
  results.reserve(scorers.size());
  for (const Scorer& scorer : scorers) results.push_back(scorer.result());
  return results;
}

std::vector<Reading> readings_of(const Graph& graph, bool Traits::* trait,
                                 const ImageSource& source, const std::vector<int>& images,
                                 Device& device) {
  const Answers answers = answers_of(graph);
  const Answer& answer = *answers.with(trait);
  const ResizedImages inputs = inputs_for(graph, source);
  Activations activations(device, inputs, images,
                          even_batch(calibration_batch(graph, device), std::ssize(images)), 0);
  activations.begin_pass(graph, answer.values, {});
  std::vector<Reading> readings;
  for (int batch = 0; batch < activations.batches(); ++batch) {
    const std::span<const int> indices = activations.images(batch);
    const std::vector<float> values =
        read_answer(activations.run(batch), graph, answer, indices.size());
    const size_t size = answer.shape.size();
    for (size_t slot = 0; slot < indices.size(); ++slot)
      readings.push_back(answer.kind->read({&values[slot * size], size}, answer.shape,
                                           inputs.frame(indices[slot])));
  }
  return readings;
}

int class_count(const Graph& graph) {
  const ValueId classes = answers_of(graph).classes;
  return classes >= 0 ? graph.shape(classes).c : 0;
}

int unknown_label(const Graph& graph, const ImageSource& source, const std::vector<int>& images) {
  const int classes = class_count(graph);
  for (const int index : images) {
    if (classes > 0 && source.label(index) >= classes) return source.label(index);
  }
  return kNoLabel;
}

void require_known_labels(const Graph& graph, const ImageSource& source,
                          const std::vector<int>& images) {
  if (const int label = unknown_label(graph, source, images); label != kNoLabel)
    refuse("an image has the label {}, but the model has only {} classes", label,
           class_count(graph));
}

}  // namespace prune
