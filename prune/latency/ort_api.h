#pragma once
// ONNX Runtime's C interface, for builds that have its header.

#include <onnxruntime_c_api.h>

#include <memory>

#include "prune/latency/ort_library.h"

namespace prune {

template <class Thing>
using OrtHandle = std::unique_ptr<Thing, void (*)(Thing*)>;

/// The environment and its threads are the process's, and stay: two pools would spin against each
/// other. A later call that asks for another number gives each session its own, which do not spin.
class OrtLibrary {
 public:
  OrtLibrary();

  void check(OrtStatus* status) const;

  template <class Create, class Thing, class... Arguments>
  OrtHandle<Thing> make(Create create, void (*release)(Thing*), Arguments... arguments) const {
    Thing* made = nullptr;
    check(create(arguments..., &made));
    return {made, release};
  }

  /// `is_quantised` is of the model that the options are for.
  void add_provider(OrtSessionOptions* options, const OrtProvider& provider,
                    bool is_quantised) const;

  std::string version;
  int threads;
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
};

/// Throws InputError if it cannot be had.
const OrtLibrary& ort_library();

}  // namespace prune
