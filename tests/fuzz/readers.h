#pragma once

#include <map>
#include <string>

#include "proto/files.h"

namespace prune::testing {

/// Reads a file of one kind, and uses what it read as a command would. Whatever the file holds, it
/// returns or throws InputError.
using ReaderUnderTest = void (*)(const Path& file);

/// By name, which is also that of the reader's folder in tests/fuzz/cases.
const std::map<std::string, ReaderUnderTest>& readers_under_test();

}  // namespace prune::testing
