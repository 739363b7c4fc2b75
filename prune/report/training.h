#pragma once

#include "prune/finetune/training_run.h"
#include "prune/setup/json_file.h"

namespace prune {

/// `tested_on` names the images of the second curve: "test" or "held-out".
std::string training_text(const Trained& trained, const std::string& tested_on);
std::string curves_svg(const Trained& trained, const std::string& tested_on);
Json to_json(const Trained& trained);

}  // namespace prune
