#pragma once

#include "prune/evaluate/output_kind.h"

namespace prune {

/// Top-1 and top-5, for an output whose largest channel is a class.
class ClassAccuracy {
 public:
  void add(const Tested& image);
  void report(Quality& quality) const;

 private:
  int classes_ = 1;
  int labelled_ = 0;
  int top1_ = 0;
  int top5_ = 0;
  bool has_original_ = false;
  int newly_wrong_ = 0;
  int newly_right_ = 0;
};

}  // namespace prune
