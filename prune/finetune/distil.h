#pragma once

#include <map>

#include "prune/finetune/features.h"
#include "prune/finetune/training_run.h"
#include "prune/recipe.h"
#include "runtime/images.h"

namespace prune {

/// The images of a finetuning. The held-out ones choose the model that is kept.
struct DistillationData {
  /// Holds out a twentieth, up to 500. `seen` were fitted to before, so they are held out last.
  DistillationData(const ImageSource& image_source, const Finetuning& settings,
                   const std::vector<int>& seen, Context& context);

  const ImageSource& source;
  std::vector<int> training;
  std::vector<int> held_out;
  uint64_t fingerprint = 0;              ///< Of their values and labels.
  std::map<int, std::string> checksums;  ///< Of each one's values.
};

/// It refers to the networks, which all take the same input.
struct Lesson {
  const Graph& teacher;
  const Graph& student;
  FeaturePairs features{};
  /// Whose features those are: the teacher, or the teacher at the student's resolution.
  const Graph& guide = teacher;
  bool has_photographs = false;
};

/// Trains the student to answer as the teacher does, and to labels where there are any. What it
/// returns answers no worse on the held-out images than what it was given. `snapshot` may be empty,
/// to keep none.
Trained distil(const Lesson& lesson, const DistillationData& data, const Finetuning& settings,
               const Path& snapshot, bool resume, Context& context);

}  // namespace prune
