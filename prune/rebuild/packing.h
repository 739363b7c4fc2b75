#pragma once
// Plans and fits as JSON with binary matrices, for checkpoints and for the members of a team. The
// keys are part of the checkpoints' format.

#include "prune/context/json_file.h"
#include "prune/plan/mixture.h"
#include "prune/surgery/plan.h"

namespace prune {

void to_json(Json& json, const Outline& outline);
void from_json(const Json& json, Outline& outline);
void to_json(Json& json, const Rung& rung);
void from_json(const Json& json, Rung& rung);
void to_json(Json& json, const Plan& plan);
void from_json(const Json& json, Plan& plan);

void to_json(Json& json, const LayerFit& fit);
void from_json(const Json& json, LayerFit& fit);

}  // namespace prune
