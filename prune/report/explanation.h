#pragma once

#include "proto/files.h"
#include "prune/explain/diagnosis.h"
#include "prune/report/page.h"

namespace prune {

/// Two timings and their diagnosis, for people.
class Explanation {
 public:
  Explanation(const NetworkTiming& original, const NetworkTiming& compressed)
      : original_(original), compressed_(compressed), diagnosis_(diagnose(original, compressed)) {}

  const Diagnosis& diagnosis() const { return diagnosis_; }
  std::string verdict() const;
  /// The causes and the largest findings.
  std::string summary() const;
  /// All but the verdict.
  void add_to(Page& page) const;
  /// A report of nothing else.
  Documents documents(const std::string& title, const Warnings& warnings) const;

 private:
  Table pairs_table() const;
  std::string convolutions_text() const;

  const NetworkTiming& original_;
  const NetworkTiming& compressed_;
  Diagnosis diagnosis_;
};

}  // namespace prune
