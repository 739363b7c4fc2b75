#pragma once

#include "proto/files.h"
#include "prune/model.h"
#include "prune/report/page.h"

namespace prune {

/// Text and JSON: a model's layers, shapes and costs, and what can be pruned.
Documents info_documents(const Model& model, const Warnings& warnings);

}  // namespace prune
