#include "prune/commands/result_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "prune/compress/run.h"
#include "prune/context/fingerprint.h"
#include "prune/context/json_file.h"
#include "prune/inputs/saving.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "runtime/error.h"

namespace prune {
namespace {

constexpr const char* kReportFile = "report.json";
constexpr const char* kPageFile = "report.html";
constexpr const char* kPlanFile = "plan.yaml";

/// Whether some command writes such a file into its folder, or such a folder.
bool is_an_output(const Path& file) {
  std::vector<std::string> names{kPlanFile, "iterations.csv", "layers.csv"};
  for (size_t point = 0; point < kMostFrontierPoints; ++point)
    names.push_back(frontier_file(point));
  for (const char* stem : {"pruned", "finetuned"})
    names = model_files(Format::onnx, stem, model_files(Format::caffe, stem, names));
  const auto is_a_sweeps = [&](const std::string& kind) {
    return file.filename().string().starts_with(kind + "-") && is_there(file / kPlanFile);
  };
  return contains(names, file.filename().string()) ||
         std::ranges::any_of(kTargetNames, is_a_sweeps);
}

/// Null unless the folder has one of ours.
Json report_in(const Path& folder) {
  if (!is_regular_file(folder / kReportFile)) return {};
  const Json report = Json::parse(MappedFile(folder / kReportFile).bytes(), nullptr, false);
  return report.contains("prune_version") ? report : Json();
}

bool has_our_plan(const Path& folder) {
  return is_regular_file(folder / kPlanFile) &&
         MappedFile(folder / kPlanFile).bytes().starts_with("format_version:");
}

}  // namespace

ResultFolder::ResultFolder(Path folder, std::vector<std::string> names, std::string subject,
                           std::vector<Path> inputs, Log& log, Delivery* delivery)
    : folder_(std::move(folder)),
      names_(std::move(names)),
      subject_(std::move(subject)),
      inputs_(std::move(inputs)),
      log_(log),
      delivery_(delivery) {
  if (delivery_ != nullptr) *delivery_ = {names_, subject_, {}, {}};
  if (delivery_ != nullptr && folder_.empty()) return;
  files_ = std::make_unique<OutputFolder>(folder_, names_, inputs_);
  const auto taken = std::ranges::find_if(
      names_, [&](const std::string& name) { return is_there(folder_ / name); });
  if (taken != names_.end() && report_in(folder_).is_null() && !has_our_plan(folder_))
    refuse(
        "{} would be overwritten, and no report of ours is beside it: move it, or choose another "
        "--out",
        (folder_ / *taken).string());
}

bool ResultFolder::may_replace() const {
  const Json report = report_in(folder_);
  if (!report.contains("subject") || report["subject"] != subject_) return false;
  // A file that is younger than its report was edited, or replaced, by hand.
  const auto written = last_write_time(folder_ / kReportFile) + std::chrono::seconds(2);
  return std::ranges::none_of(names_, [&](const std::string& name) {
    return is_there(folder_ / name) && last_write_time(folder_ / name) > written;
  });
}

void ResultFolder::make_room() {
  std::vector<std::string> replaced;
  std::vector<std::string> left;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    const std::string name = entry.path().filename();
    const auto is_it = [&](const Path& input) {
      return input.filename() == name && equivalent(input, entry, ignored);
    };
    if (contains(names_, name)) {
      if (is_there(entry)) replaced.push_back(name);
    } else if (is_an_output(entry) && !contains(described_, name) &&
               std::ranges::none_of(inputs_, is_it)) {
      left.push_back(name);
    }
  }
  if (!replaced.empty() && !may_replace()) set_aside(folder_, replaced, log_);
  std::ranges::sort(left);
  if (!left.empty())
    log_.warn(fmt::format(
        "{} also holds {} from an earlier run, which this run's report does not describe",
        folder_.string(), fmt::join(left, ", ")));
}

void ResultFolder::stage(const ResultFiles& files) {
  if (delivery_ != nullptr) delivery_->files = files;
  if (!files_) return;
  if (has_room_) {
    files_.reset();
    files_ = std::make_unique<OutputFolder>(folder_, names_, inputs_);
  }
  if (files.model)
    log_.warn_all(save_model(*files.model, files.model->format(), files_->staged(files.stem)));
  for (const auto& [name, plan] : files.plans)
    write_file(files_->staged(name), to_yaml(plan, folder_));
  for (const auto& [name, text] : files.tables) write_file(files_->staged(name), text);
}

Result ResultFolder::commit(const std::function<Documents()>& make, const std::string& what,
                            bool verbose) {
  if (files_ && !std::exchange(has_room_, true)) make_room();
  const Documents report = make();
  if (delivery_ != nullptr) delivery_->report = report;
  Json json = Json::parse(report.json);
  json["subject"] = subject_;
  Result result{verbose || report.brief.empty() ? report.text : report.brief, json_text(json)};
  if (!files_) return result;
  write_file(files_->staged(kPageFile), as_utf8(report.html));
  write_file(files_->staged(kReportFile), result.json);
  files_->commit();
  files_ = std::make_unique<OutputFolder>(folder_, std::vector<std::string>{kReportFile, kPageFile},
                                          inputs_);
  result.text += fmt::format("Wrote {} to {}\n", what, folder_.string());
  return result;
}

void Delivery::save(const Path& folder, Log& log) const {
  ResultFolder result(folder, names, subject, {}, log);
  result.stage(files);
  result.commit([&] { return report; }, "");
}

std::string subject_of(const Graph& graph) {
  return fmt::format("{:016x}", fingerprint_of("", graph));
}

void set_aside(const Path& folder, const std::vector<std::string>& names, Log& log) {
  Path aside;
  for (int number = 1; aside.empty() || is_there(aside); ++number)
    aside = folder / fmt::format("earlier-{}", number);
  create_directory(aside);
  for (const std::string& name : names) {
    std::optional<Recipe> plan;
    try {
      if (name.ends_with(".yaml")) plan = Recipe::load(absolute(folder / name));
    } catch (const InputError&) {
      plan.reset();  // It is moved as it is.
    }
    // After an interrupted commit, a name may be a link that holds only where it is.
    const Path file = folder / name;
    const bool is_ours = is_symlink(file) && read_symlink(file).string().starts_with(".prune-");
    rename(is_ours ? canonical(file) : file, aside / name);
    if (plan) plan->save(aside / name);  // Its paths are relative to itself.
  }
  log.warn(fmt::format(
      "{} held another model's result, or one that was changed since. That is now in {}",
      folder.string(), aside.string()));
}

}  // namespace prune
