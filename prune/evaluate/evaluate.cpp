#include "prune/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"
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
    program_ = device.compile(graph, {graph.fed_inputs(), outputs, {batch}});
  }

  void require_like(const Scorer& baseline) const {
    if (shapes() != baseline.shapes()) {
      refuse("the two models cannot be compared: their outputs are {} and {}", baseline.shapes(),
             shapes());
    }
  }

  void run(std::span<const float> input, size_t count) {
    feed(*program_, graph_, input);
    program_->run();
    values_.assign(answers_.values.size(), {});
    for (size_t k = 0; k < values_.size(); ++k) {
      append(answers_.values[k], count, values_[k]);
      if (!all_finite(values_[k]))
        refuse(
            "the network's outputs overflow or are not numbers; check the weights and the "
            "preprocessing");
    }
    images_ += static_cast<int>(count);
    is_right_.assign(count, 0);
  }

  void append(ValueId value, size_t count, std::vector<float>& to) const {
    const size_t size = count * graph_.shape(value).size();
    to.resize(to.size() + size);
    program_->read(value, std::span(to).last(size));
  }

  void judge(size_t slot, int label) {
    if (!answers_.is_classifier() || label == kNoLabel) return;
    const std::span<const float> scores = of(head(), slot);
    // Ties go to the lower class, so that a network of equal scores is not always right.
    int ahead = 0;
    for (int c = 0; c < std::ssize(scores); ++c)
      ahead += scores[c] > scores[label] || (scores[c] == scores[label] && c < label) ? 1 : 0;
    ++labelled_;
    top1_ += is_right_[slot] = ahead < 1 ? 1 : 0;
    top5_ += ahead < 5 ? 1 : 0;
  }

  /// The baseline says of what kind each output is, since a deploy file may not.
  void compare(const Scorer& baseline, size_t count) {
    for (size_t slot = 0; slot < count; ++slot) {
      if (is_right_[slot] != baseline.is_right_[slot])
        ++(is_right_[slot] != 0 ? newly_right_ : newly_wrong_);
    }
    for (size_t k = 0; k < values_.size(); ++k) {
      const ValueId value = baseline.answers_.values[k];
      const OutputKind& kind = baseline.answers_.kind_of(value);
      std::unique_ptr<Tally>& tally = tallies_[&kind];
      if (!tally) tally = kind.tally();
      tally->add({baseline.values_[k], values_[k], baseline.graph_.shape(value)});
      for (size_t slot = 0; value == baseline.answers_.classes && slot < count; ++slot)
        agreed_ = agreed_.value_or(0) + (best(k, slot) == baseline.best(k, slot) ? 1 : 0);
    }
  }

  Quality result() const {
    Quality quality;
    quality.images = images_;
    quality.labelled = labelled_;
    quality.newly_wrong = newly_wrong_;
    quality.newly_right = newly_right_;
    if (labelled_ > 0) {
      quality.top1 = 100.0 * top1_ / labelled_;
      quality.top5 = 100.0 * top5_ / labelled_;
    }
    if (agreed_) quality.agreement = 100.0 * *agreed_ / images_;
    for (const auto& [kind, tally] : tallies_) tally->report(quality);
    return quality;
  }

 private:
  std::string shapes() const {
    std::string text;
    for (const ValueId value : answers_.values)
      text += (text.empty() ? "" : "+") + to_string(graph_.shape(value));
    return text;
  }

  size_t head() const {
    return std::find(answers_.values.begin(), answers_.values.end(), answers_.classes) -
           answers_.values.begin();
  }

  std::span<const float> of(size_t answer, size_t slot) const {
    const size_t size = graph_.shape(answers_.values[answer]).size();
    return {&values_[answer][slot * size], size};
  }

  int64_t best(size_t answer, size_t slot) const {
    const auto scores = of(answer, slot);
    return std::max_element(scores.begin(), scores.end()) - scores.begin();
  }

  const Graph& graph_;
  Answers answers_;
  std::unique_ptr<Program> program_;
  std::vector<std::vector<float>> values_;  ///< By answer, for the latest batch.
  int images_ = 0;
  int labelled_ = 0;
  int top1_ = 0;
  int top5_ = 0;
  std::vector<int> is_right_;  ///< For the latest batch.
  int newly_wrong_ = 0;
  int newly_right_ = 0;
  std::optional<int> agreed_;
  std::map<const OutputKind*, std::unique_ptr<Tally>> tallies_;
};

/// kNoLabel if the network knows them all, or is no classifier.
int unknown_label(const Graph& graph, const ImageSource& source, const std::vector<int>& images) {
  const int classes = class_count(graph);
  for (const int index : images) {
    if (classes > 0 && source.label(index) >= classes) return source.label(index);
  }
  return kNoLabel;
}

double chance_top1(const Graph& graph) { return 100.0 / std::max(class_count(graph), 1); }

}  // namespace

std::vector<Quality> evaluate(const std::vector<const Graph*>& networks, const ImageSource& source,
                              const std::vector<int>& images, int batch, Context& context,
                              std::vector<float>* last_outputs) {
  batch = even_batch(batch, std::ssize(images));
  std::vector<Scorer> scorers;
  for (const Graph* graph : networks) {
    scorers.emplace_back(*context.device, *graph, batch, last_outputs != nullptr);
    scorers.back().require_like(scorers.front());
  }
  const bool labels_fit = std::all_of(networks.begin(), networks.end(), [&](const Graph* graph) {
    return unknown_label(*graph, source, images) == kNoLabel;
  });
  BatchReader reader(source, images, batch);
  Stage stage(context.log, "Test", reader.batches());
  for (int at = 0; at < reader.batches(); ++at) {
    const std::vector<float> input = reader.read(at);
    const std::span<const int> indices = reader.indices(at);
    for (Scorer& scorer : scorers) {
      scorer.run(input, indices.size());
      for (size_t slot = 0; labels_fit && slot < indices.size(); ++slot)
        scorer.judge(slot, source.label(indices[slot]));
      if (&scorer != &scorers.front()) scorer.compare(scorers.front(), indices.size());
    }
    if (last_outputs != nullptr)
      scorers.back().append(networks.back()->outputs.back(), indices.size(), *last_outputs);
    stage.advance();
  }
  std::vector<Quality> results;
  results.reserve(scorers.size());
  for (const Scorer& scorer : scorers) results.push_back(scorer.result());
  return results;
}

int class_count(const Graph& graph) {
  const Answers answers = answers_of(graph);
  return answers.is_classifier() ? graph.shape(answers.classes).c : 0;
}

void require_known_labels(const Graph& graph, const ImageSource& source,
                          const std::vector<int>& images) {
  if (const int label = unknown_label(graph, source, images); label != kNoLabel)
    refuse("an image has the label {}, but the model has only {} classes", label,
           class_count(graph));
}

bool is_near_chance(const Graph& graph, const Quality& quality) {
  const double chance = chance_top1(graph);
  return quality.top1 &&
         *quality.top1 <= chance + std::min(std::max(2 * chance, 5.0), (100 - chance) / 5);
}

void warn_if_near_chance(const Graph& graph, const Quality& quality, Log& log) {
  if (quality.labelled < 20 || !is_near_chance(graph, quality)) return;
  log.alarm(
      fmt::format("the model scores {:.1f}% top-1, near chance ({:.1f}%): the preprocessing or the "
                  "labels are probably wrong",
                  *quality.top1, chance_top1(graph)));
}

}  // namespace prune
