#include "prune/check/check.h"

#include <algorithm>

#include "proto/onnx/writer.h"
#include "prune/calibrate/activations.h"
#include "prune/latency/openvino.h"
#include "prune/latency/ort_library.h"
#include "runtime/error.h"

namespace prune {
namespace {

template <class... Args>
[[noreturn]] void fail_check(fmt::format_string<Args...> message, Args&&... args) {
  throw FailedCheck(fmt::format(message, std::forward<Args>(args)...));
}

/// What `work` throws, in words. Empty if it succeeds.
std::string failure_of(const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const Cancelled&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  }
}

void require_same(const std::vector<onnx::Port>& was, const std::vector<onnx::Port>& now,
                  const char* what) {
  const auto is_same = [](const onnx::Port& a, const onnx::Port& b) {
    return a.name == b.name && a.type == b.type && a.dims.size() == b.dims.size();
  };
  if (!std::ranges::equal(was, now, is_same)) fail_check("its {} are not the original's", what);
}

}  // namespace

Checker::Checker(const Model& original, const std::string& runtime, const OrtProvider& provider,
                 Context& context)
    : model_(original), context_(context) {
  const Stopwatch stopwatch;
  if (original.format() == Format::onnx && file_bytes_of(original) >= onnx::kMaxFileBytes) {
    context.log.warn(
        "a model of over 2 GiB cannot be checked, so try the new one in your own runtime");
    return;
  }
  if (original.format() == Format::onnx && runtime != "native") {
    // OpenVINO has no way to sum exactly.
    const std::string name =
        runtime == "openvino" && !provider.sums_exactly ? runtime : "onnxruntime";
    if (const std::string failure = failure_of([&] { open(name, provider); }); !failure.empty()) {
      const std::string cause =
          fmt::format("the original cannot be run in '{}': {}", name, failure);
      name == runtime ? context.log.warn("the file is checked in our own runtime, since " + cause)
                      : context.log.note("The file is checked in our own runtime, since " + cause);
    }
  }
  if (!original_) original_ = LoadedFile::original(original, {}, *context.device);
  opening_seconds_ = stopwatch.seconds();
}

void Checker::open(const std::string& runtime, const OrtProvider& provider) {
  const onnx::Lender load =
      runtime == "openvino" ? openvino_loader() : onnx_runtime_loader(provider);
  LoadedFile file = LoadedFile::original(model_, load, *context_.device);
  file.network().runner(std::vector<float>(file.graph().fed_shape().size()));
  original_ = std::move(file);
  load_ = load;
  runtime_ = runtime;
}

void Checker::require_same_ports(const LoadedFile& file) const {
  if (file.ports().model.empty() || original_->ports().model.empty()) return;
  require_same(original_->ports().inputs, file.ports().inputs, "inputs");
  require_same(original_->ports().outputs, file.ports().outputs, "outputs");
  for (const auto& [key, text] : original_->ports().metadata) {
    const auto own = file.ports().metadata.find(key);
    if (own == file.ports().metadata.end() ||
        (own->second != text && key != onnx::kImageSizeKey && key != onnx::kExportKey))
      fail_check("its metadata '{}' is not the original's", key);
  }
}

std::vector<Dims> Checker::shapes_run_by(const LoadedFile& file) const {
  std::vector<Dims> shapes;
  // A model for a smaller input of a fixed size has no size in common with the original.
  const bool is_comparable = file.graph().has_open_size
                                 ? original_->graph().has_open_size
                                 : file.graph().fed_shape() == original_->graph().fed_shape();
  for (const Trial& trial : file.trials()) {
    std::vector<Dims> wanted;
    const Trial same = is_comparable ? trial : Trial{trial.batch, original_->usual_trial().shape};
    if (!failure_of([&] { wanted = original_->outputs_at(same); }).empty() &&
        trial != file.usual_trial())
      continue;
    const auto [c, h, w] = trial.shape;
    const Dims& dims = shapes.emplace_back(file.ports().fed.empty() ? Dims{trial.batch, c, h, w}
                                                                    : file.dims_at(trial));
    std::vector<Dims> given;
    if (const std::string failure = failure_of([&] { given = file.outputs_at(trial); });
        !failure.empty())
      fail_check("it does not run on an input of {}: {}", to_string(dims), failure);
    for (size_t k = 0; k < std::min(wanted.size(), given.size()) && is_comparable; ++k) {
      if (given[k] != wanted[k])
        fail_check("for an input of {} it gives {}, and the original {}", to_string(dims),
                   to_string(given[k]), to_string(wanted[k]));
    }
    context_.log.stop_if_cancelled();
  }
  return shapes;
}

void Checker::require_predicted(const Network& file, const Graph& graph, const Graph* unrounded,
                                const ImageSource& source, std::vector<int> images) const {
  constexpr size_t kImages = 8;
  constexpr double kFloatDivergence = 1e-3;
  // A runtime that rounds one number the other way makes all later roundings independent of ours,
  // and two such errors lie twice as far apart as one does from zero. So it is with the choice of
  // which tokens to merge.
  constexpr double kMostRoundings = 4;
  images.resize(std::min(images.size(), kImages));
  const auto divergences = [&](const Graph& from, const Network& other) {
    return evaluate({&from, other}, source, images, 1, context_).back().outputs;
  };
  const std::vector<Quality> found = divergences(graph, file);
  std::vector<double> allowed(found.size(), kFloatDivergence);
  const auto first_beyond = [&] {
    return std::ranges::mismatch(found, allowed, std::less_equal(), &Quality::divergence).in1;
  };
  const auto allow = [&](const std::vector<Quality>& noise) {
    for (size_t k = 0; k < std::min(noise.size(), allowed.size()); ++k)
      allowed[k] += kMostRoundings * noise[k].divergence;
  };
  if (first_beyond() != found.end() && unrounded != nullptr) allow(divergences(*unrounded, &graph));
  // The runtime may differ from us on the original too, as it does in float16.
  if (first_beyond() != found.end()) allow(divergences(model_->graph, original_->network()));
  if (const auto output = first_beyond(); output != found.end())
    fail_check("its output '{}' is not what was predicted: they diverge by {:.3g}", output->output,
               output->divergence);
}

Checked Checker::check(const Model& model, const Graph* unrounded, const ImageSource& source,
                       const std::vector<int>& images) const {
  const Stage stage(context_.log, "Check", 1);
  const Stopwatch stopwatch;
  Check check{runtime_};
  std::optional<LoadedFile> file;
  std::vector<Network> networks{&model_->graph, &model->graph};
  if (original_) {
    const std::string failure = failure_of([&] {
      file = LoadedFile::written(model, load_, *context_.device);
      require_same_ports(*file);
      check.shapes = shapes_run_by(*file);
      networks = {original_->network(), file->network()};
      require_predicted(networks[1], model->graph, unrounded, source, images);
    });
    if (!failure.empty()) throw FailedCheck(failure);
    check.passed = true;
  }
  check.seconds = opening_seconds_ + stopwatch.seconds();
  const std::vector<Quality> qualities = evaluate(
      networks, source, images, calibration_batch(model_->graph, *context_.device), context_);
  return {check, qualities[0], qualities[1]};
}

}  // namespace prune
