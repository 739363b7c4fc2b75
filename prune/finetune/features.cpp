#include "prune/finetune/features.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "prune/evaluate/answers.h"
#include "prune/surgery/integer_part.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// What the layers read that have no other layer between them and an answer.
std::set<ValueId> last_features(const Graph& graph) {
  const std::vector<ValueId> answers = answers_of(graph).values;
  std::set<ValueId> direct(answers.begin(), answers.end());
  std::set<ValueId> features;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!direct.contains(node.output()) || node.is<Literal>()) continue;
    const bool is_layer = node.has_filters() && !reads_probabilities(graph, node);
    (is_layer ? features : direct).insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(features, [&](ValueId value) { return direct.contains(value); });
  return features;
}

}  // namespace

FeatureLoss::FeatureLoss(const Graph& teacher, const Graph& student) {
  const std::vector<ValueId> answers = answers_of(student).values;
  const std::vector<int> run = student.schedule(student.fed_inputs(), answers);
  for (const ValueId value : last_features(teacher)) {
    const Shape& whole = teacher.shape(value);
    const Value& own = student.values[value];
    const std::vector<int> sources = own.shape.c == whole.c ? first_indices(whole.c) : own.origins;
    if (!contains(run, student.producer(value)) || own.shape.h != whole.h ||
        own.shape.w != whole.w || std::ssize(sources) != own.shape.c ||
        std::ranges::any_of(sources, [&](int c) { return c < 0 || c >= whole.c; }))
      continue;
    Feature& feature = features_.emplace_back(Feature{value, whole, {}});
    for (const int source : sources) feature.channels.push_back({source});
  }
}

std::vector<ValueId> FeatureLoss::values() const {
  std::vector<ValueId> all;
  all.reserve(features_.size());
  for (const Feature& feature : features_) all.push_back(feature.value);
  return all;
}

template <class Own, class Visit>
void FeatureLoss::pair_up(Own& feature, Program& teacher, Program& student, int images,
                          Visit visit) {
  const int64_t area = feature.shape.area();
  std::vector<float> wanted(images * feature.shape.size());
  std::vector<float> given(images * feature.channels.size() * area);
  teacher.read(feature.value, wanted);
  student.read(feature.value, given);
  const float* own = given.data();
  for (int64_t image = 0; image < images; ++image) {
    for (auto& channel : feature.channels) {
      const float* theirs = &wanted[(image * feature.shape.c + channel.source) * area];
      for (int64_t i = 0; i < area; ++i) visit(channel, double{*own++}, double{theirs[i]});
    }
  }
}

void FeatureLoss::observe(Program& teacher, Program& student, int images) {
  for (Feature& feature : features_) {
    pair_up(feature, teacher, student, images, [](Channel& channel, double own, double theirs) {
      channel.products += own * theirs;
      channel.teacher_squares += theirs * theirs;
      channel.student_squares += own * own;
    });
  }
}

void FeatureLoss::fit(double total) {
  // Features that nothing has changed would be held fast by an endless weight.
  constexpr double kLeastShare = 1e-6;
  for (Feature& feature : features_) {
    double error = 0;
    double size = 0;
    for (const Channel& channel : feature.channels) {
      error += channel.student_squares - channel.factor() * channel.products;
      size += channel.student_squares;
    }
    if (error > kLeastShare * size)
      feature.weight = total / error / static_cast<double>(features_.size());
  }
}

double FeatureLoss::learn(Program& teacher, Program& student, int images, double weight) const {
  double total = 0;
  for (const Feature& feature : features_) {
    std::vector<float> gradient;
    pair_up(feature, teacher, student, images,
            [&](const Channel& channel, double own, double theirs) {
              const double error = own - channel.factor() * theirs;
              total += weight * feature.weight * error * error;
              gradient.push_back(static_cast<float>(2 * weight * feature.weight * error));
            });
    student.write_gradient(feature.value, gradient);
  }
  return total;
}

}  // namespace prune
