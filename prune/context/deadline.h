#pragma once

#include "prune/context/context.h"

namespace prune {

/// Makes long work throw OutOfTime once `is_over` says so, for as long as it lives. It does nothing
/// in a team, whose members would not all stop at the same step.
class Deadline {
 public:
  Deadline(Context& context, std::function<bool()> is_over) : log_(context.log) {
    if (context.team->size() == 1) log_.is_out_of_time = std::move(is_over);
  }
  ~Deadline() { log_.is_out_of_time = nullptr; }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

 private:
  Log& log_;
};

}  // namespace prune
