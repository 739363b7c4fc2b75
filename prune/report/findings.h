#pragma once

#include "prune/context/json_file.h"
#include "prune/explain/diagnosis.h"
#include "prune/outcome.h"
#include "prune/report/page.h"

namespace prune {

Table findings_table(const std::vector<Finding>& findings);
/// Unless `all`, the first finding of each cause stands for the others.
std::string findings_text(const std::vector<Finding>& findings, bool all = false);
Json to_json(const std::vector<Finding>& findings);

/// The report of `explain` for a quantised model, which `runtime` has timed.
Documents int8_documents(const std::string& title, const Costs& original, const Costs& costs,
                         const Timing& timing, const std::string& runtime,
                         const std::vector<Finding>& findings, const Warnings& warnings);

}  // namespace prune
