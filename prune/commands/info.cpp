#include "prune/commands/invocation.h"
#include "prune/report/info_report.h"

namespace prune {
namespace {

Result info_command(const Options& options, Invocation& call) {
  const Model model = call.load(with_flags({}, options),
                                options.weights.empty() ? Weights::unread : Weights::required);
  const Documents documents = info_documents(model, call.context.log.warnings());
  return {documents.text, documents.json};
}

}  // namespace

Result info(const Options& options) { return run_once(info_command, options); }

}  // namespace prune
