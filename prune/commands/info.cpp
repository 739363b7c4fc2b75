#include <fmt/core.h>

#include "prune/commands/invocation.h"
#include "prune/measure/platform.h"
#include "prune/report/info_report.h"
#include "prune/report/json.h"
#include "prune/report/table.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/cuda/loader.h"
#include "runtime/self_check.h"

namespace prune {
namespace {

Result info_command(const Options& options, Invocation& call) {
  const Model model = call.load(with_flags({}, options),
                                options.weights.empty() ? Weights::unread : Weights::required);
  const Documents documents = info_documents(model, call.context.log.warnings());
  return {documents.text, documents.json};
}

Result self_check_of(int index) {
  const std::unique_ptr<Device> gpu = cuda::load_module().make_device(index);
  const Labels labels = labels_of({gpu->description()});
  Json json{{"device", labels}, {"self_check", Json::array()}};
  std::string text = "prune: " + version() + "\n";
  for (const auto& [key, value] : labels) text += fmt::format("{}: {}\n", key, value);
  Table table({"Kernel", ">Error", "Result"});
  bool has_failed = false;
  for (const auto& [name, is_algorithm, error, failure] : self_check(*gpu, *cpu::make_device())) {
    table.add({name, fmt::format("{:.1e}", error), failure.empty() ? "passed" : failure});
    json["self_check"].push_back(
        {{"name", name}, {"error", error}, {"failure", failure.empty() ? Json() : Json(failure)}});
    has_failed = has_failed || !failure.empty();
  }
  Result result{text + "\n" + table.text(), json_document(json, {})};
  result.is_rejected = has_failed;
  return result;
}

}  // namespace

Result info(const Options& options) {
  if (const std::optional<int> gpu = settings_of(options).gpu; gpu && !gives_model(options))
    return self_check_of(*gpu);
  return run_once(info_command, options);
}

}  // namespace prune
