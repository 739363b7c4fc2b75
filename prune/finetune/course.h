#pragma once
// How long a distillation runs, and how fast it learns.

#include "prune/recipe.h"

namespace prune {

/// A 0 is yet to be chosen.
struct Course {
  int steps = 0;
  double rate = 0;
  /// Adam on the answers alone, as for the plans and snapshots of format version 1.
  bool is_plain = false;
};

Course given_course(const Finetuning& settings, size_t images);

/// All that a run could come to from there.
std::vector<Course> courses_within(const Course& given);

/// What training takes on this machine.
struct Pace {
  double seconds_of_steps = 0;
  int steps = 0;
  double seconds_of_test = 0;

  void add_step(double seconds) {
    seconds_of_steps += seconds;
    ++steps;
  }
  /// The steps that fit, beside so many tests. It is among those of `courses_within`.
  int steps_within(double seconds, int tests) const;
};

}  // namespace prune
