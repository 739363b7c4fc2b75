#pragma once

#include "prune/compress/chain.h"
#include "prune/report/page.h"

namespace prune {

/// `log` has the run's warnings and stages.
Documents documents_of(const Run& run, const std::string& title, const Log& log);

/// Text and JSON. The plan's paths are relative to `folder`.
Documents dry_run_documents(const DryRun& run, const Path& folder, const Warnings& warnings);

}  // namespace prune
