#pragma once

#include "prune/context/json_file.h"
#include "prune/finetune/training_run.h"
#include "prune/report/page.h"

namespace prune {

/// `tested_on` names the images of the second curve: "test" or "held-out".
std::string training_text(const Trained& trained, const std::string& tested_on);
std::string curves_svg(const Trained& trained, const std::string& tested_on);
Json to_json(const Trained& trained);

/// The report of a run by a Caffe solver.
Documents solver_documents(const Trained& trained, const std::string& title,
                           const Context& context);

}  // namespace prune
