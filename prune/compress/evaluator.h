#pragma once

#include "prune/compress/checkpoints.h"
#include "prune/compress/meter.h"
#include "prune/race/race.h"
#include "prune/survey/survey.h"

namespace prune {

/// Builds, times and judges a job's plans. What it has measured is kept among the checkpoints, so a
/// run that is resumed takes the same course. Every member of a team must make the same calls. It
/// refers to its arguments.
class JobEvaluator final : public Evaluator {
 public:
  JobEvaluator(const Job& job, const Meter& meter, Checkpoints& checkpoints, Context& context)
      : job_(job),
        meter_(meter),
        checkpoints_(checkpoints),
        context_(context),
        calibration_(job.fitting(job.recipe.effort)) {}

  double speed_up(const Plan& plan, Build build, int attempt) override;
  double divergence(const Plan& plan, Build build) override;
  double repairable_divergence(const Plan& plan, Build build) override;

  /// With the channels that stay and the layers to fit, as `rebuild` needs it.
  Plan completed(const Plan& sizes);
  /// As it would be written.
  Rebuilt whole(const Plan& sizes, Effort effort);
  /// Frees the networks that it has built.
  void forget_networks() { networks_.clear(); }

  // Each is made when it is first asked for.
  Survey& survey();
  bool has_survey() const { return survey_.has_value(); }
  /// It refers to this.
  Workshop workshop();

 private:
  Rebuilt fitted(Plan sizes, Effort effort);
  double measured_divergence(const Plan& sizes, Build build);
  /// What the smaller input and the fewer tokens cost.
  double lasting_divergence(const Plan& plan);
  /// Measures it, unless that was done before.
  double remembered(const std::string& key, const std::function<double()>& measure);

  const Job& job_;
  const Meter& meter_;
  Checkpoints& checkpoints_;
  Context& context_;
  Calibration calibration_;
  std::optional<double> temperature_;
  std::optional<Survey> survey_;
  std::optional<Judge> judge_;
  // By the key of their sizes.
  std::map<std::string, Plan> plans_;
  std::map<std::pair<std::string, Effort>, Rebuilt> networks_;
};

/// What a plan does, in words.
std::string description_of(const Plan& plan, const Original& original);

}  // namespace prune
