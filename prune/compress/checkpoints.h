#pragma once

#include <optional>
#include <string>
#include <vector>

#include "prune/compress/designer.h"
#include "prune/setup/json_file.h"

namespace prune {

/// What an interrupted compression leaves: its designs, and every layer that it finished. Each is a
/// file of its own, named by what it depends on, so none can be taken for another run's.
class Checkpoints final : public FitStore {
 public:
  /// Reads nothing unless `resume`. Only the team's leader touches `folder`.
  Checkpoints(Path folder, uint64_t fingerprint, bool resume, Context& context)
      : folder_(std::move(folder)), fingerprint_(fingerprint), resume_(resume), context_(context) {}

  std::optional<std::vector<Design>> recall_designs();
  void record_designs(const std::vector<Design>& designs);

  std::optional<LayerFit> recall(const Blueprint& blueprint, int node) override;
  void record(const Blueprint& blueprint, int node, const LayerFit& fit) override;

  /// Once the run's results are safe.
  void discard() const;

 private:
  Path designs_file() const;
  Path layer_file(const Blueprint& blueprint, int node) const;
  /// Gives `take` the file's contents, on every member. False if there are none that it can take.
  bool read(const Path& file, const std::function<void(const Json&)>& take);
  void write(const Path& file, Json contents);

  Path folder_;
  uint64_t fingerprint_;
  bool resume_;
  Context& context_;
};

}  // namespace prune
