#include "prune/survey/survey.h"

#include <mutex>
#include <set>

#include "prune/survey/probe.h"
#include "prune/survey/side_by_side.h"
#include "prune/survey/weighting.h"

namespace prune {
namespace {

double error_at(const Curve& curve, int size) {
  return size > 0 && size < std::ssize(curve.errors) ? curve.errors[size] : 0;
}

void set_errors(Dial& dial, const Curve& curve, double scale) {
  for (Choice& choice : dial.choices) choice.error = scale * error_at(curve, choice.size);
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

/// Fills in the curves of one scope's surveyed dials, and calls `done` after each, one at a time.
void add_curves(const std::vector<Dial>& dials, Method::Scope scope, const Basis& shared,
                std::vector<Curve>& curves, const std::function<void()>& done) {
  std::mutex reporting;
  for_each_place(dials, scope, shared, [&](int index, Basis& basis) {
    if (dials[index].surveyed) curves[index] = dials[index].method->curve(dials[index], basis);
    const std::scoped_lock lock(reporting);
    done();
  });
}

/// With no `plan`, probes every curve for the first time.
void probe_curves(Survey& survey, Plan* plan, const Basis& basis, const Calibration& calibration,
                  int64_t cache_bytes) {
  constexpr int kEffort = 4;  // All the probes run about this many times the calibration images.
  constexpr int kFewestImages = 16;
  std::multimap<int, size_t> open;  // By the first node that each changes.
  for (size_t index = 0; index < survey.dials.size(); ++index) {
    const Dial& dial = survey.dials[index];
    if (dial.choices.size() > 1 && !dial.layers.empty()) open.emplace(dial.layers.front(), index);
  }
  if (!open.empty()) {
    Stage stage(calibration.context.log, "Probe", static_cast<double>(open.size()));
    Probe probe(calibration, basis.original.graph,
                std::max(kFewestImages,
                         static_cast<int>(kEffort * calibration.fitted.size() / open.size())),
                survey.temperature, cache_bytes);
    for (const auto& [node, index] : open) {
      const Dial& dial = survey.dials[index];
      const Curve& curve = survey.curves[index];
      const int size =
          plan != nullptr ? dial.method->size_in(*plan, dial.place) : probed_size(curve);
      // A change that does nothing on these few images still costs something.
      if (error_at(curve, size) > 0)
        survey.scales[index] =
            (probe.divergence(curve.trial(basis, size), node) + 1e-12) / curve.errors[size];
      stage.set_detail(basis.original.graph.nodes[node].name);
      stage.advance();
    }
  }
  for (size_t index = 0; index < survey.dials.size(); ++index)
    set_errors(survey.dials[index], survey.curves[index], survey.scales[index]);
}

}  // namespace

Survey survey_of(const Recipe& recipe, const Original& original, const std::vector<Dial>& dials,
                 const Calibration& calibration, int64_t cache_bytes) {
  Survey survey{dials, std::vector<Curve>(dials.size()), std::vector<double>(dials.size(), 1)};
  if (recipe.weighted || recipe.target)
    survey.temperature = softening_temperature(calibration, original.graph);
  std::vector<Weighting> weightings = measure_weightings(
      calibration, original.graph, recipe.weighted ? layers_of(dials, false) : std::vector<int>(),
      survey.temperature);
  survey.statistics = gather_statistics(calibration, original.graph, layers_of(dials, true));
  for (size_t node = 0; node < weightings.size(); ++node) {
    survey.statistics[node].metric = std::move(weightings[node].metric);
    if (weightings[node].scale > 0) survey.statistics[node].importance = weightings[node].scale;
  }
  calibration.context.once([&] {
    const KeptChannels everything = original.groups.everything();
    const Basis basis{recipe, original, survey.statistics, everything, true};
    for (const auto& [scope, name] :
         {std::pair{Method::Scope::group, "Select"}, {Method::Scope::layer, "Curves"}}) {
      const auto in_scope = [wanted = scope](const Dial& dial) {
        return dial.method->scope() == wanted;
      };
      if (std::ranges::none_of(dials,
                               [&](const Dial& dial) { return in_scope(dial) && dial.surveyed; }))
        continue;
      Stage stage(calibration.context.log, name,
                  static_cast<double>(std::ranges::count_if(dials, in_scope)));
      add_curves(dials, scope, basis, survey.curves, [&] { stage.advance(); });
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

std::vector<Dial> dials_at(const Survey& survey, Plan plan, const Recipe& recipe,
                           const Original& original) {
  for (const Curve& curve : survey.curves) curve.settle(plan);
  std::vector<Dial> dials = survey.dials;
  std::vector<Curve> curves(dials.size());
  add_curves(dials, Method::Scope::layer, {recipe, original, survey.statistics, plan.kept}, curves,
             [] {});
  for (size_t index = 0; index < dials.size(); ++index) {
    Dial& dial = dials[index];
    if (dial.method->scope() == Method::Scope::layer) {
      set_errors(dial, curves[index], survey.scales[index]);
    } else {
      const int size = dial.method->size_in(plan, dial.place);
      std::erase_if(dial.choices, [&](const Choice& choice) { return choice.size != size; });
    }
  }
  return dials;
}

}  // namespace prune
