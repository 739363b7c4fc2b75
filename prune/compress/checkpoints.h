#pragma once

#include "prune/compress/job.h"
#include "prune/rebuild/rebuild.h"

namespace prune {

/// What an interrupted compression leaves: what it measured, its plans, and every layer that it
/// finished. Each is a file of its own, named by what it depends on, so none can be taken for
/// another run's.
class Checkpoints final : public FitStore {
 public:
  /// For a job with these values of its target. It does nothing unless the settings name a folder.
  Checkpoints(const Job& job, const std::vector<double>& values, const Settings& settings,
              Context& context);

  /// Those of the interrupted run, or else the ones that `make` gives.
  std::vector<Plan> plans(const std::function<std::vector<Plan>()>& make);

  std::optional<LayerFit> recall(const Plan& plan, int node) override;
  void record(const Plan& plan, int node, const LayerFit& fit) override;
  /// Of measurements. These it also keeps without a folder.
  std::optional<double> recall(const std::string& key) const;
  void record(const std::string& key, double value);

 private:
  Path file_of(const char* kind) const;
  /// Takes over what an earlier release left of the same run.
  void migrate(uint64_t old_fingerprint);
  /// Null if there is none that this run can use.
  Json read(const Path& file);
  void write(const Path& file, const std::function<Json()>& contents);

  Path folder_;
  bool resume_;
  uint64_t fingerprint_;
  uint64_t images_fingerprint_;
  Context& context_;
  const ChannelGroups& groups_;
  std::map<std::string, double> measurements_;
};

/// Where finetuning keeps its snapshot. Empty if the settings name no folder.
Path finetuning_snapshot(const Settings& settings);

/// Once the run's results are safe.
void discard_checkpoints(const Settings& settings, bool finetuned);

}  // namespace prune
