#pragma once

#include "prune/compress/run.h"
#include "prune/report/page.h"

namespace prune {

/// Accuracy against speed, gathered a model at a time.
class SweepReport {
 public:
  void add(const Run& run, const std::string& folder);
  Documents documents(const Warnings& warnings) const;

 private:
  struct Entry {
    std::string folder;
    TargetOutcome target;
    Costs costs;
    int64_t file_bytes;
    Quality quality;
  };

  Costs original_costs_;
  int64_t original_file_bytes_ = 0;
  Quality original_quality_;
  TestSet::Origin tested_on_{};
  std::vector<Entry> entries_;
};

}  // namespace prune
