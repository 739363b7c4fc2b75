#pragma once

#include "proto/data/dataset.h"

namespace prune {

/// The Datums in an LMDB's `data.mdb`. Takes no lock, so read-only folders work.
std::unique_ptr<Dataset> open_lmdb(const Path& file);

/// One record. Throws InputError, with no file name, if it is no image.
Image datum_image(std::string_view record, const Admit& admit = {});

}  // namespace prune
