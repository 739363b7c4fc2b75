#include "prune/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "prune/calibrate/activations.h"
#include "prune/calibrate/views.h"
#include "prune/evaluate/answers.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// The figures of one answer, or of all those of one kind.
class Figures {
 public:
  explicit Figures(const OutputKind& kind)
      : tally_(kind.tally()), raw_(kind.is_pictured() ? values_kind()->tally() : nullptr) {}

  void add(const Tested& image) {
    tally_->add(image);
    if (raw_) raw_->add(image);
  }

  /// Raw values say little of detections or masks, so their error is only a fallback.
  void report(Quality& quality) const {
    if (Quality raw{.images = quality.images}; raw_ && !quality.output_error) {
      raw_->report(raw);
      quality.output_error = raw.output_error;
      quality.output_error_margin = raw.output_error_margin;
      quality.psnr = raw.psnr;
    }
    tally_->report(quality);
  }

 private:
  std::unique_ptr<Tally> tally_;
  std::unique_ptr<Tally> raw_;
};

class Scorer {
 public:
  Scorer(Device& device, const Graph& graph, const ImageSource& source,
         const std::vector<int>& images, int batch, bool keep_output)
      : graph_(graph),
        answers_(answers_of(graph)),
        annotations_(source.annotations.get()),
        images_(source, graph.fed_shape(), 1, graph.is_detector()),
        reader_(images_, images, batch) {
    std::vector<ValueId> outputs = answers_.values;
    if (keep_output && !contains(outputs, graph.outputs.back()))
      outputs.push_back(graph.outputs.back());
    program_ = device.compile(graph, {graph.fed_inputs(), outputs, {batch}});
  }

  /// Detectors of two sizes have other anchors, and are compared by what they detect.
  void require_like(const Scorer& baseline) const {
    const bool are_detectors = graph_.is_detector() && baseline.graph_.is_detector() &&
                               answers_.all.size() == baseline.answers_.all.size();
    if (!are_detectors && shapes() != baseline.shapes())
      refuse("the two models cannot be compared: their outputs are {} and {}", baseline.shapes(),
             shapes());
  }

  /// `baseline` has run the same batch. It may be this one.
  void run(int batch, const Scorer& baseline) {
    const std::span<const int> indices = reader_.indices(batch);
    const bool shares_input = &baseline != this && images_.shape() == baseline.images_.shape();
    if (!shares_input) input_ = reader_.read(batch);
    feed(*program_, graph_, shares_input ? baseline.input_ : input_);
    program_->run();
    values_.clear();
    readings_.assign(answers_.all.size(), {});
    for (const Answer& answer : answers_.all) {
      if (!all_finite(values_.emplace_back(read_answer(*program_, graph_, answer, indices.size()))))
        refuse(
            "the network's outputs overflow or are not numbers; check the weights and the "
            "preprocessing");
    }
    count_ += static_cast<int>(indices.size());
    is_right_.assign(indices.size(), 0);
    for (size_t k = 0; k < values_.size(); ++k) {
      for (size_t slot = 0; slot < indices.size(); ++slot) tally(k, slot, indices[slot], baseline);
    }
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

  void compare_classes(const Scorer& baseline) {
    for (size_t slot = 0; slot < is_right_.size(); ++slot) {
      if (is_right_[slot] != baseline.is_right_[slot])
        ++(is_right_[slot] != 0 ? newly_right_ : newly_wrong_);
      if (baseline.answers_.is_classifier())
        agreed_ = agreed_.value_or(0) +
                  (best(baseline.head(), slot) == baseline.best(baseline.head(), slot) ? 1 : 0);
    }
  }

  Quality result() const {
    Quality quality;
    quality.images = count_;
    for (const auto& [name, figures] : by_kind_) figures.report(quality);
    quality.divergence += pictured_loss_ / count_;
    add_class_figures(quality);
    for (size_t k = 0; k < by_answer_.size(); ++k) {
      Quality own{.images = count_, .output = answers_.all[k].name, .kind = kinds_[k]};
      by_answer_[k].report(own);
      if (answers_.all[k].values.front() == answers_.classes) add_class_figures(own);
      quality.outputs.push_back(std::move(own));
    }
    return quality;
  }

 private:
  /// The baseline says of what kind an output is, since a deploy file may not.
  void tally(size_t k, size_t slot, int image, const Scorer& baseline) {
    const Answer& answer = answers_.all[k];
    const OutputKind& kind =
        answer.kind->is_pictured() ? *answer.kind : *baseline.answers_.all[k].kind;
    const bool compares = &baseline != this;
    Tested tested{
        of(k, slot),  answer.shape, {}, {}, compares ? &baseline.readings_[k][slot] : nullptr,
        annotations_, image};
    if (kind.is_pictured())
      tested.reading = kind.read(tested.given, answer.shape,
                                 (input_.empty() ? baseline : *this).images_.frame(image));
    if (compares && answer.shape == baseline.answers_.all[k].shape &&
        images_.shape() == baseline.images_.shape())
      tested.wanted = baseline.of(k, slot);
    if (kind.is_pictured() && !tested.wanted.empty())
      pictured_loss_ += kind.divergence({tested.wanted, tested.given, answer.shape}, 1, 1);
    if (k == by_answer_.size()) {
      by_answer_.emplace_back(kind);
      kinds_.push_back(kind.name());
    }
    by_answer_[k].add(tested);
    by_kind_.try_emplace(kind.name(), kind).first->second.add(tested);
    readings_[k].push_back(std::move(tested.reading));
  }

  void add_class_figures(Quality& quality) const {
    quality.newly_wrong = newly_wrong_;
    quality.newly_right = newly_right_;
    if (labelled_ > 0) {
      quality.labelled = labelled_;
      quality.top1 = 100.0 * top1_ / labelled_;
      quality.top5 = 100.0 * top5_ / labelled_;
    }
    if (agreed_) quality.agreement = 100.0 * *agreed_ / count_;
  }

  std::string shapes() const {
    std::string text;
    for (const Answer& answer : answers_.all)
      text += (text.empty() ? "" : "+") + to_string(answer.shape);
    return text;
  }

  size_t head() const {
    return std::ranges::find(answers_.all, std::vector{answers_.classes}, &Answer::values) -
           answers_.all.begin();
  }

  std::span<const float> of(size_t answer, size_t slot) const {
    const size_t size = answers_.all[answer].shape.size();
    return {&values_[answer][slot * size], size};
  }

  int64_t best(size_t answer, size_t slot) const {
    const auto scores = of(answer, slot);
    return std::max_element(scores.begin(), scores.end()) - scores.begin();
  }

  const Graph& graph_;
  Answers answers_;
  const Annotations* annotations_;
  ResizedImages images_;
  BatchReader reader_;
  std::unique_ptr<Program> program_;
  // Of the latest batch. The last two are by answer.
  std::vector<float> input_;
  std::vector<int> is_right_;
  std::vector<std::vector<float>> values_;
  std::vector<std::vector<Reading>> readings_;
  int count_ = 0;
  int labelled_ = 0;
  int top1_ = 0;
  int top5_ = 0;
  int newly_wrong_ = 0;
  int newly_right_ = 0;
  std::optional<int> agreed_;
  double pictured_loss_ = 0;
  std::map<std::string, Figures> by_kind_;
  std::vector<Figures> by_answer_;
  std::vector<std::string> kinds_;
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
  std::deque<Scorer> scorers;
  for (const Graph* graph : networks) {
    scorers.emplace_back(*context.device, *graph, source, images, batch, last_outputs != nullptr);
    scorers.back().require_like(scorers.front());
  }
  const bool labels_fit = std::all_of(networks.begin(), networks.end(), [&](const Graph* graph) {
    return unknown_label(*graph, source, images) == kNoLabel;
  });
  const BatchReader batches(source, images, batch);
  Stage stage(context.log, "Test", batches.batches());
  for (int at = 0; at < batches.batches(); ++at) {
    const std::span<const int> indices = batches.indices(at);
    for (Scorer& scorer : scorers) {
      scorer.run(at, scorers.front());
      for (size_t slot = 0; labels_fit && slot < indices.size(); ++slot)
        scorer.judge(slot, source.label(indices[slot]));
      if (&scorer != &scorers.front()) scorer.compare_classes(scorers.front());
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

std::vector<Reading> readings_of(const Graph& graph, const ImageSource& source,
                                 const std::vector<int>& images, Device& device) {
  const Answers answers = answers_of(graph);
  const Answer& answer = *answers.pictured();
  const ResizedImages inputs(source, graph.fed_shape(), 1, graph.is_detector());
  Activations activations(device, inputs, images,
                          even_batch(calibration_batch(graph), std::ssize(images)), 0);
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
  constexpr double kLeastMap = 5;
  if (quality.map50) return *quality.map50 < kLeastMap;
  const double chance = chance_top1(graph);
  return quality.top1 &&
         *quality.top1 <= chance + std::min(std::max(2 * chance, 5.0), (100 - chance) / 5);
}

void warn_if_near_chance(const Graph& graph, const Quality& quality, Log& log) {
  if (quality.labelled < 20 || !is_near_chance(graph, quality)) return;
  if (quality.map50)
    return log.alarm(
        fmt::format("the model's mAP50 is only {:.1f}: the preprocessing, the labels or "
                    "detections.layout are probably wrong",
                    *quality.map50));
  log.alarm(
      fmt::format("the model scores {:.1f}% top-1, near chance ({:.1f}%): the preprocessing or the "
                  "labels are probably wrong",
                  *quality.top1, chance_top1(graph)));
}

}  // namespace prune
