#include "prune/survey/survey.h"

#include <mutex>
#include <set>

#include "prune/evaluate/answers.h"
#include "prune/surgery/weights.h"
#include "prune/survey/objects.h"
#include "prune/survey/probe.h"
#include "prune/survey/side_by_side.h"
#include "prune/survey/weighting.h"
#include "runtime/graph/costs.h"

namespace prune {
namespace {

double error_at(const Curve& curve, int size) {
  return size > 0 && size < std::ssize(curve.errors) ? curve.errors[size] : 0;
}

void set_errors(Dial& dial, const Curve& curve, const Sensitivity& sensitivity) {
  for (Choice& choice : dial.choices) {
    // Rounding can leave an error below zero, or no number at all where the images are all alike.
    const double error = sensitivity.divergence_at(error_at(curve, choice.size));
    choice.error = error > 0 ? std::min(error, 1e30) : 0;
  }
}

/// The largest size whose error is enough to measure, while the response is still quadratic.
int probed_size(const Curve& curve) {
  constexpr double kProbedError = 0.03;
  int size = static_cast<int>(curve.errors.size()) - 1;
  while (size > 1 && curve.errors[size] < kProbedError * curve.errors[0]) --size;
  return size;
}

std::vector<int> layers_of(const std::vector<Dial>& dials, bool only_surveyed) {
  std::set<int> nodes;
  for (const Dial& dial : dials) {
    if (dial.surveyed || !only_surveyed) nodes.insert(dial.layers.begin(), dial.layers.end());
  }
  return {nodes.begin(), nodes.end()};
}

/// Roughly, the time for a dial's curve.
double work_of(const Dial& dial, const Graph& graph) {
  double work = 0;
  for (const int node : dial.layers) {
    const double inputs = std::min(patch_size(graph.nodes[node]), kMaxGramColumns);
    work += 1e6 + inputs * inputs * (inputs + graph.shape(graph.nodes[node].output()).c);
  }
  return dial.surveyed ? work : 0;
}

/// Fills in the curves of one scope's surveyed dials, and calls `done` after each, one at a time.
void add_curves(const std::vector<Dial>& dials, Method::Scope scope, const Basis& shared,
                std::vector<Curve>& curves, const std::function<void(const Dial&)>& done) {
  std::mutex reporting;
  for_each_place(dials, scope, shared, [&](int index, Basis& basis) {
    if (dials[index].surveyed) curves[index] = dials[index].method->curve(dials[index], basis);
    const std::scoped_lock lock(reporting);
    done(dials[index]);
  });
}

/// Dials by the first node that each changes.
using DialsByNode = std::multimap<int, size_t>;

/// A probe runs the rest of the network, so in a very deep one only some are made, evenly spread.
DialsByNode dials_to_probe(const DialsByNode& open, const std::vector<Dial>& dials) {
  constexpr int64_t kMostOfAMethod = 100;
  std::map<const Method*, std::pair<int64_t, int64_t>> seen_and_all;
  for (const auto& [node, index] : open) ++seen_and_all[dials[index].method].second;
  DialsByNode probed;
  for (const auto& [node, index] : open) {
    auto& [seen, all] = seen_and_all[dials[index].method];
    if (seen++ * kMostOfAMethod % all < kMostOfAMethod) probed.emplace(node, index);
  }
  return probed;
}

/// With no `plan`, probes each curve for the first time.
void run_probes(DialsByNode probed, Survey& survey, Plan* plan, const Basis& basis,
                const Calibration& calibration, int64_t cache_bytes) {
  constexpr double kMostMacs = 2.5e12;
  constexpr int64_t kFewestImages = 16;
  const Graph& graph = basis.original.graph;
  // All the probes together run the calibration images about twelve times, if the time allows.
  const std::vector<int> images = probed_images(
      calibration, std::max(kFewestImages, std::min(12 * std::ssize(calibration.fitted),
                                                    images_within(kMostMacs, graph)) /
                                               std::ssize(probed)));
  const auto size_of = [&](size_t index) {
    const Dial& dial = survey.dials[index];
    return plan != nullptr ? dial.method->size_in(*plan, dial.place)
                           : probed_size(survey.curves[index]);
  };
  std::erase_if(probed, [&](const auto& entry) {
    const double error = error_at(survey.curves[entry.second], size_of(entry.second));
    return !(error > 0) || survey.sensitivities[entry.second].is_known_at(error);
  });
  if (probed.empty()) return;
  std::vector<double> macs_from(graph.nodes.size() + 1);
  for (size_t node = graph.nodes.size(); node-- > 0;)
    macs_from[node] =
        macs_from[node + 1] + static_cast<double>(costs_of(graph, graph.nodes[node]).macs());
  const auto work = [&](int node, size_t index) {
    return static_cast<double>(images.size()) * macs_from[node] +
           work_of(survey.dials[index], graph) / 4;
  };
  double total = 0;
  for (const auto& [node, index] : probed) total += work(node, index);
  Stage stage(calibration.context.log, "Probe", total);
  Probe probe(calibration, graph, images, survey.temperature, cache_bytes);
  for (const auto& [node, index] : probed) {
    const Curve& curve = survey.curves[index];
    const int size = size_of(index);
    // A change that does nothing on these few images still costs something.
    survey.sensitivities[index].add(curve.errors[size],
                                    probe.divergence(curve.trial(basis, size), node) + 1e-12);
    stage.set_detail(graph.nodes[node].name);
    stage.advance(work(node, index));
  }
}

void probe_curves(Survey& survey, Plan* plan, const Basis& basis, const Calibration& calibration,
                  int64_t cache_bytes) {
  DialsByNode open;
  for (size_t index = 0; index < survey.dials.size(); ++index) {
    Dial& dial = survey.dials[index];
    set_errors(dial, survey.curves[index], {});
    if (dial.choices.size() > 1 && !dial.layers.empty()) open.emplace(dial.layers.front(), index);
  }
  const DialsByNode probed = dials_to_probe(open, survey.dials);
  if (!probed.empty()) run_probes(probed, survey, plan, basis, calibration, cache_bytes);
  // Any other takes the sensitivity of the last of its method that was probed.
  std::map<const Method*, Sensitivity> latest;
  auto next = probed.begin();
  for (const auto& [node, index] : open) {
    Dial& dial = survey.dials[index];
    if (next != probed.end() && next->second == index)
      latest[dial.method] = survey.sensitivities[next++->second];
    set_errors(dial, survey.curves[index], survey.sensitivities[index] = latest[dial.method]);
  }
}

}  // namespace

Survey survey_of(const Recipe& recipe, const Original& original, const std::vector<Dial>& dials,
                 const Calibration& calibration, int64_t cache_bytes) {
  constexpr double kMostWeighedMacs = 6e11;
  constexpr int64_t kFewestWeighed = 256;
  Survey survey{dials, std::vector<Curve>(dials.size()), std::vector<Sensitivity>(dials.size())};
  if (recipe.weighted || recipe.target)
    survey.temperature = softening_temperature(calibration, original.graph);
  std::vector<Weighting> weightings = measure_weightings(
      calibration.with_fewer(
          std::max(kFewestWeighed, images_within(kMostWeighedMacs, original.graph))),
      original.graph, recipe.weighted ? layers_of(dials, false) : std::vector<int>(),
      survey.temperature);
  const std::vector<int> surveyed = layers_of(dials, true);
  // Every variant must first be searched for objects, and a survey gains little from more.
  constexpr int kMostMosaics = 4;
  Calibration fewer = calibration;
  if (answers_of(original.graph).any(&Traits::is_sparse))
    fewer.most_variants = std::min(fewer.most_variants, kMostMosaics);
  survey.statistics =
      gather_statistics(surveyed.empty() ? fewer : attending_to_objects(fewer, original.graph),
                        original.graph, surveyed);
  for (size_t node = 0; node < weightings.size(); ++node) {
    survey.statistics[node].metric = std::move(weightings[node].metric);
    if (weightings[node].scale > 0) survey.statistics[node].importance = weightings[node].scale;
  }
  calibration.context.once([&] {
    const KeptChannels everything = original.groups.everything();
    const Basis basis{recipe, original, survey.statistics, everything, true};
    for (const auto& [scope, name] :
         {std::pair{Method::Scope::group, "Select"}, {Method::Scope::layer, "Curves"}}) {
      double work = 0;
      bool is_needed = false;
      for (const Dial& dial : dials) {
        if (dial.method->scope() != scope) continue;
        work += work_of(dial, original.graph);
        is_needed = is_needed || dial.surveyed;
      }
      if (!is_needed) continue;
      Stage stage(calibration.context.log, name, work);
      add_curves(dials, scope, basis, survey.curves,
                 [&](const Dial& dial) { stage.advance(work_of(dial, original.graph)); });
    }
    probe_curves(survey, nullptr, basis, calibration, cache_bytes);
  });
  return survey;
}

Survey probed_at(Survey survey, Plan plan, const Recipe& recipe, const Original& original,
                 const Calibration& calibration, int64_t cache_bytes) {
  const KeptChannels everything = original.groups.everything();
  probe_curves(survey, &plan, {recipe, original, survey.statistics, everything}, calibration,
               cache_bytes);
  return survey;
}

Graph joint_trial(const Survey& survey, Plan plan, const Recipe& recipe, const Original& original) {
  const KeptChannels everything = original.groups.everything();
  const Basis basis{recipe, original, survey.statistics, everything};
  Graph joint = original.graph;
  for (size_t index = 0; index < survey.dials.size(); ++index) {
    const Dial& dial = survey.dials[index];
    const Curve& curve = survey.curves[index];
    const int size = dial.method->size_in(plan, dial.place);
    // Even a change that the survey found free is tried, since other images may show its cost.
    if (size == 0 || size >= std::ssize(curve.errors) - 1) continue;
    const Graph trial = curve.trial(basis, size);
    for (const int node : dial.layers) {
      FloatMatrix weight = affine_of(joint.nodes[node]).weight;
      weight.add(affine_of(trial.nodes[node]).weight);
      weight.add(affine_of(original.graph.nodes[node]).weight, -1);
      joint = basis.with_weight(std::move(joint), node, std::move(weight));
    }
  }
  return joint;
}

std::vector<Dial> dials_at(const Survey& survey, Plan plan, const Recipe& recipe,
                           const Original& original) {
  for (const Curve& curve : survey.curves) curve.settle(plan);
  std::vector<Dial> dials = survey.dials;
  // Only a layer that has lost channels has new curves.
  for (Dial& dial : dials) {
    if (dial.method->scope() != Method::Scope::layer) continue;
    const Node& node = original.graph.nodes[dial.place];
    dial.surveyed =
        dial.surveyed &&
        std::ranges::any_of(std::array{node.input(), node.output()}, [&](ValueId value) {
          return original.groups.width_of(value, plan.widths) < original.graph.shape(value).c;
        });
  }
  std::vector<Curve> curves(dials.size());
  add_curves(dials, Method::Scope::layer, {recipe, original, survey.statistics, plan.kept}, curves,
             [](const Dial&) {});
  for (size_t index = 0; index < dials.size(); ++index) {
    Dial& dial = dials[index];
    if (dial.method->scope() == Method::Scope::layer) {
      if (dial.surveyed) set_errors(dial, curves[index], survey.sensitivities[index]);
    } else {
      const int size = dial.method->size_in(plan, dial.place);
      std::erase_if(dial.choices, [&](const Choice& choice) { return choice.size != size; });
    }
  }
  return dials;
}

}  // namespace prune
