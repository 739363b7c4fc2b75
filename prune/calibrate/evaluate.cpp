#include "prune/calibrate/evaluate.h"

#include <algorithm>
#include <cmath>

#include "prune/calibrate/activations.h"
#include "prune/calibrate/answers.h"
#include "runtime/error.h"

namespace prune {
namespace {

class Scorer {
 public:
  Scorer(Device& device, const Graph& graph, int batch, bool keep_output)
      : graph_(graph), answers_(answers_of(graph)) {
    std::vector<ValueId> outputs = answers_.values;
    if (keep_output && !contains(outputs, graph.outputs.back()))
      outputs.push_back(graph.outputs.back());
    program_ = device.compile(graph, {{graph.inputs.front()}, outputs, {batch}});
  }

  void require_like(const Scorer& baseline) const {
    if (shapes() != baseline.shapes()) {
      refuse("the two models cannot be compared: their outputs are {} and {}",
             to_string(baseline.shapes().back()), to_string(shapes().back()));
    }
  }

  void run(std::span<const float> input, size_t count) {
    program_->write(graph_.inputs.front(), input);
    program_->run();
    values_.clear();
    for (const ValueId value : answers_.values) append(value, count, values_);
    if (!all_finite(values_))
      refuse(
          "the network's outputs overflow or are not numbers; check the weights and the "
          "preprocessing");
    images_ += static_cast<int>(count);
  }

  void append(ValueId value, size_t count, std::vector<float>& to) const {
    const size_t size = count * graph_.shape(value).size();
    to.resize(to.size() + size);
    program_->read(value, std::span(to).last(size));
  }

  void judge(size_t slot, int label) {
    if (!is_classifier() || label == kNoLabel) return;
    const std::span<const float> scores = of(slot);
    if (label >= std::ssize(scores))
      refuse("an image has the label {}, but the model has only {} classes", label, scores.size());
    // Ties go to the lower class, so that a network of equal scores is not always right.
    int ahead = 0;
    for (int c = 0; c < std::ssize(scores); ++c)
      ahead += scores[c] > scores[label] || (scores[c] == scores[label] && c < label) ? 1 : 0;
    ++labelled_;
    top1_ += ahead < 1 ? 1 : 0;
    top5_ += ahead < 5 ? 1 : 0;
  }

  void compare(const Scorer& baseline, size_t count) {
    compared_ = true;
    if (!answers_.are_scores) return error_.add(baseline.values_, values_);
    for (size_t slot = 0; slot < count; ++slot) {
      kl_ += kl_divergence(baseline.of(slot), of(slot), shapes()[0].area());
      agreed_ += best(slot) == baseline.best(slot) ? 1 : 0;
    }
  }

  Accuracy result() const {
    Accuracy accuracy;
    accuracy.images = images_;
    accuracy.labelled = labelled_;
    if (labelled_ > 0) {
      accuracy.top1 = 100.0 * top1_ / labelled_;
      accuracy.top5 = 100.0 * top5_ / labelled_;
    }
    if (compared_ && is_classifier()) accuracy.agreement = 100.0 * agreed_ / images_;
    if (compared_ && answers_.are_scores) accuracy.kl = kl_ / images_;
    if (compared_ && !answers_.are_scores) accuracy.output_error = error_.relative();
    if (error_.error > 0) accuracy.psnr = error_.psnr();
    return accuracy;
  }

 private:
  std::vector<Shape> shapes() const {
    std::vector<Shape> found;
    found.reserve(answers_.values.size());
    for (const ValueId value : answers_.values) found.push_back(graph_.shape(value));
    return found;
  }

  bool is_classifier() const {
    return answers_.are_scores && graph_.shape(answers_.values[0]).area() == 1;
  }

  std::span<const float> of(size_t slot) const {
    const size_t size = graph_.shape(answers_.values[0]).size();
    return {&values_[slot * size], size};
  }

  int64_t best(size_t slot) const {
    const auto scores = of(slot);
    return std::max_element(scores.begin(), scores.end()) - scores.begin();
  }

  const Graph& graph_;
  Answers answers_;
  std::unique_ptr<Program> program_;
  std::vector<float> values_;
  int images_ = 0;
  int labelled_ = 0;
  int top1_ = 0;
  int top5_ = 0;
  int agreed_ = 0;
  double kl_ = 0;
  OutputError error_;
  bool compared_ = false;
};

}  // namespace

std::vector<Accuracy> evaluate(const std::vector<const Graph*>& networks, const ImageSource& source,
                               const std::vector<int>& images, int batch, Context& context,
                               std::vector<float>* last_outputs) {
  batch = even_batch(batch, std::ssize(images));
  std::vector<Scorer> scorers;
  for (const Graph* graph : networks) {
    scorers.emplace_back(*context.device, *graph, batch, last_outputs != nullptr);
    scorers.back().require_like(scorers.front());
  }
  BatchReader reader(source, images, batch);
  Progress progress(context.console, "Test", reader.batches());
  for (int at = 0; at < reader.batches(); ++at) {
    const std::vector<float> input = reader.read(at);
    const std::span<const int> indices = reader.indices(at);
    for (Scorer& scorer : scorers) {
      scorer.run(input, indices.size());
      for (size_t slot = 0; slot < indices.size(); ++slot)
        scorer.judge(slot, source.label(indices[slot]));
      if (&scorer != &scorers.front()) scorer.compare(scorers.front(), indices.size());
    }
    if (last_outputs != nullptr)
      scorers.back().append(networks.back()->outputs.back(), indices.size(), *last_outputs);
    progress.advance();
  }
  std::vector<Accuracy> results;
  results.reserve(scorers.size());
  for (const Scorer& scorer : scorers) results.push_back(scorer.result());
  return results;
}

bool is_near_chance(const Graph& graph, const Accuracy& accuracy) {
  const double chance = 100.0 / graph.shape(graph.scores()).c;
  return accuracy.top1 &&
         *accuracy.top1 <= chance + std::min(std::max(2 * chance, 5.0), (100 - chance) / 5);
}

void warn_if_near_chance(const Graph& graph, const Accuracy& accuracy, Console& console) {
  if (accuracy.labelled < 20 || !is_near_chance(graph, accuracy)) return;
  const double chance = 100.0 / graph.shape(graph.scores()).c;
  console.warn(
      fmt::format("the model scores {:.1f}% top-1, near chance ({:.1f}%): the preprocessing or the "
                  "labels are probably wrong",
                  *accuracy.top1, chance));
}

}  // namespace prune
