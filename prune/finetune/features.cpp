#include "prune/finetune/features.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "prune/evaluate/answers.h"
#include "prune/surgery/integer_part.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

bool is_sum_of_maps(const Node& node) {
  return node.is<Eltwise>() && node.as<Eltwise>()->kind == Eltwise::Kind::sum;
}

/// What an activation makes of `value`, if nothing else reads it.
ValueId activated(const Graph& graph, ValueId value) {
  const int reader = graph.sole_consumer(value);
  return reader >= 0 && graph.nodes[reader].is<Activation>() ? graph.nodes[reader].output() : value;
}

/// A pooling for squeeze-and-excite does not count.
bool shrinks_a_map(const Graph& graph, const Node& node) {
  if (!node.is<Convolution>() && !node.is<Pooling>()) return false;
  const int64_t area = graph.shape(node.output()).area();
  return area < graph.shape(node.input()).area() &&
         (area > 1 || graph.sole_consumer(node.input()) >= 0);
}

/// The channels of `whole` that `part` has, or none if that is not known.
std::vector<int> sources_of(const Value& part, const Value& whole) {
  if (part.shape.c == whole.shape.c) return first_indices(whole.shape.c);
  const bool is_known =
      std::ssize(part.origins) == part.shape.c &&
      std::ranges::all_of(part.origins, [&](int c) { return c >= 0 && c < whole.shape.c; });
  return is_known ? part.origins : std::vector<int>();
}

double dot(std::span<const float> a, std::span<const float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return x * y; });
}

}  // namespace

std::vector<ValueId> last_features(const Graph& graph) {
  const std::vector<ValueId> answers = answers_of(graph).values;
  std::set<ValueId> direct(answers.begin(), answers.end());
  std::set<ValueId> features;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!direct.contains(node.output()) || node.is<Literal>()) continue;
    const bool is_layer = node.has_filters() && !reads_probabilities(graph, node);
    (is_layer ? features : direct).insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(features, [&](ValueId value) { return direct.contains(value); });
  return {features.begin(), features.end()};
}

std::vector<ValueId> trunk_features(const Graph& graph) {
  const std::vector<ValueId> last = last_features(graph);
  const std::vector<int> run = graph.schedule(graph.fed_inputs(), last);
  std::set<ValueId> chosen(last.begin(), last.end());
  for (const int index : run) {
    const Node& node = graph.nodes[index];
    if (is_sum_of_maps(node)) chosen.insert(activated(graph, node.output()));
    if (shrinks_a_map(graph, node)) chosen.insert(node.input());
  }
  std::vector<ValueId> features;
  for (const int index : run) {
    if (chosen.contains(graph.nodes[index].output()))
      features.push_back(graph.nodes[index].output());
  }
  return features;
}

void FeatureLoss::Sums::add(const Sums& more) {
  products += more.products;
  teacher_squares += more.teacher_squares;
  student_squares += more.student_squares;
}

/// The one for which no multiple of the student would do better: Σs² / Σst. That of least squares,
/// Σst / Σt², is smaller by the square of their cosine, and training would shrink the student to
/// it.
double FeatureLoss::Sums::factor() const {
  constexpr double kLeastCosine = 0.5;
  const double divisor =
      std::max(products, kLeastCosine * std::sqrt(student_squares * teacher_squares));
  return divisor > 0 ? student_squares / divisor : 0;
}

FeatureLoss::FeatureLoss(const Graph& teacher, const Graph& student, const FeaturePairs& pairs)
    : fits_each_channel_(student.is_quantised()) {
  const std::vector<ValueId> answers = answers_of(student).values;
  const std::vector<int> run = student.schedule(student.fed_inputs(), answers);
  for (const auto& [own, theirs] : pairs) {
    const Shape& whole = teacher.shape(theirs);
    const std::vector<int> sources = sources_of(student.values[own], teacher.values[theirs]);
    if (!contains(run, student.producer(own)) || contains(answers, own) ||
        student.shape(own).h != whole.h || student.shape(own).w != whole.w || sources.empty())
      continue;
    Feature& feature = features_.emplace_back(Feature{own, theirs, whole, {}});
    for (const int source : sources) feature.channels.push_back({source});
  }
}

std::vector<ValueId> FeatureLoss::teacher_values() const {
  const auto all = features_ | std::views::transform(&Feature::theirs);
  return {all.begin(), all.end()};
}

std::vector<ValueId> FeatureLoss::student_values() const {
  const auto all = features_ | std::views::transform(&Feature::own);
  return {all.begin(), all.end()};
}

template <class Own, class Visit>
std::vector<float> FeatureLoss::pair_up(Own& feature, Program& teacher, Program& student,
                                        int images, Visit visit) {
  const size_t area = feature.shape.area();
  std::vector<float> wanted(images * feature.shape.size());
  std::vector<float> given(images * feature.size());
  teacher.read(feature.theirs, wanted);
  student.read(feature.own, given);
  float* own = given.data();
  for (int64_t image = 0; image < images; ++image) {
    for (auto& channel : feature.channels) {
      visit(channel, std::span(own, area),
            std::span(&wanted[(image * feature.shape.c + channel.source) * area], area));
      own += area;
    }
  }
  return given;
}

void FeatureLoss::observe(Program& teacher, Program& student, int images) {
  for (Feature& feature : features_) {
    pair_up(feature, teacher, student, images,
            [](Channel& channel, std::span<const float> own, std::span<const float> theirs) {
              channel.sums.add({dot(own, theirs), dot(theirs, theirs), dot(own, own)});
            });
  }
}

void FeatureLoss::fit(double total) {
  // Features that nothing has changed would be held fast by an endless weight.
  constexpr double kLeastShare = 1e-6;
  for (Feature& feature : features_) {
    Sums all;
    for (const Channel& channel : feature.channels) all.add(channel.sums);
    double error = 0;
    for (auto& [source, sums, factor] : feature.channels) {
      factor = (fits_each_channel_ ? sums : all).factor();
      error += sums.student_squares - factor * (2 * sums.products - factor * sums.teacher_squares);
    }
    if (error <= kLeastShare * all.student_squares) continue;
    feature.error = error / all.student_squares;
    feature.weight = total / error * static_cast<double>(feature.size());
  }
  const auto numbers = static_cast<double>(std::max<int64_t>(size(), 1));
  for (Feature& feature : features_) feature.weight /= numbers;
}

int64_t FeatureLoss::size() const {
  int64_t numbers = 0;
  for (const Feature& feature : features_) numbers += feature.error > 0 ? feature.size() : 0;
  return numbers;
}

std::map<ValueId, double> FeatureLoss::errors() const {
  std::map<ValueId, double> all;
  for (const Feature& feature : features_) all[feature.own] = feature.error;
  return all;
}

double FeatureLoss::of_batch(Program& teacher, Program& student, int images,
                             std::optional<double> weight) const {
  double total = 0;
  for (const Feature& feature : features_) {
    const auto slope = static_cast<float>(2 * weight.value_or(0) * feature.weight);
    const std::vector<float> gradient =
        pair_up(feature, teacher, student, images,
                [&](const Channel& channel, std::span<float> own, std::span<const float> theirs) {
                  const auto factor = static_cast<float>(channel.factor);
                  for (size_t i = 0; i < own.size(); ++i) own[i] -= factor * theirs[i];
                  total += feature.weight * dot(own, own);
                  for (float& error : own) error *= slope;
                });
    if (weight) student.write_gradient(feature.own, gradient);
  }
  return total;
}

}  // namespace prune
