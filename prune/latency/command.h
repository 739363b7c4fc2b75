#pragma once

#include "proto/files.h"
#include "prune/context/log.h"
#include "prune/latency/runtime.h"

namespace prune {

/// Writes a network's files beside a stem, and gives the one that a program is to be told of.
using ModelSaver = std::function<Path(const Graph&, const Path& stem)>;

/// Times by running the target's command, and reading the milliseconds that it prints. It is tried
/// on `original` at once, so that one which cannot serve throws InputError before any time is
/// spent.
std::unique_ptr<Clock> open_command_clock(const Target& target, int batch, const Graph& original,
                                          ModelSaver save, const Log& log);

}  // namespace prune
