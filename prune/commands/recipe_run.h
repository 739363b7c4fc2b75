#pragma once

#include "prune/commands/invocation.h"
#include "prune/compress/job.h"

namespace prune {

/// Opens the recipe's files and checks them. With a `baseline`, the recipe's model is taken as that
/// one's compressed form.
Job open_job(const Recipe& recipe, const CompressOptions& options, const ModelSource& baseline,
             Invocation& call);

/// Runs a recipe, and writes the model, its plan and the reports.
Result run_recipe(const Recipe& recipe, const CompressOptions& options,
                  const ModelSource& baseline = {});

/// Checks, judges and times a model that the user has trained on, against its baseline.
Result judge_trained(const FinetuneOptions& options);

}  // namespace prune
