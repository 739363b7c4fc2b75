#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "proto/files.h"
#include "prune/cli/caffe_flags.h"
#include "prune/prune.h"

namespace prune {
namespace {

constexpr int kBadInput = 2;
constexpr int kFailure = 1;
constexpr int kFellShort = 3;
constexpr const char* kRuntimeHelp = "native (the default), cuda, caffe, onnxruntime or openvino";

/// Binds flags to options. Few value types keep CLI11's templates, and so the build, small.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  void text(const char* flag, std::string& value, const char* type, const char* help) {
    app_.add_option(flag, value, help)->type_name(type);
  }
  void path(const char* flag, Path& value, const char* help) {
    app_.add_option_function<std::string>(
            flag, [&value](const std::string& given) { value = given; }, help)
        ->type_name("PATH");
  }
  void count(const char* flag, int& value, const char* help) {
    app_.add_option(flag, value, help)
        ->type_name("N")
        ->check(CLI::Range(1, 1 << 30).description(""));
  }
  void flag(const char* name, bool& value, const char* help) { app_.add_flag(name, value, help); }
  void list(const char* flag, std::vector<std::string>& values, const char* type,
            const char* help) {
    app_.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
  }

  void common(Options& options, Path& json) {
    options.log = &std::cerr;
    options.log_is_terminal = isatty(STDERR_FILENO) != 0;
    path("--model", options.model, "The network: a prototxt or an .onnx file");
    path("--weights", options.weights, "Its caffemodel (default: the one beside it), or 'random'");
    text("--input-shape", options.input_shape, "CxHxW",
         "Where neither the model nor its data says");
    path("--data", options.data,
         "Images: a folder, a 'path label' list, an LMDB, IDX or .npy file");
    path("--test-data", options.test_data, "Images to measure accuracy on");
    path("--preprocess", options.preprocess,
         "A YAML file of color, resize, crop, letterbox, mean and std");
    text(
        "--outputs", options.outputs, "KIND",
        "What the network gives: scores, tags, detections, masks, keypoints, embeddings or values");
    text("--detection-layout", options.detection_layout, "NAME",
         "yolox, yolov5, yolov8, ssd or nanodet, where it is not recognised");
    path("--labels", options.labels,
         "For the test images: a folder of YOLO text or PNG masks, or a COCO JSON file");
    text("--device", options.device, "NAME", "cpu (the default), cuda or cuda:N");
    count("--threads", options.threads, "Default: every available processor");
    text("--pin", options.pin, "CPUS", "Bind the threads to these processors, such as 0-3,8");
    text("--memory", options.memory, "SIZE", "Such as 4GB. Default: half of the machine's");
    count("--batch", options.batch, "Images at once");
    app_.add_option_function<uint64_t>(
            "--seed", [&options](const uint64_t& seed) { options.seed = seed; },
            "For every random choice")
        ->type_name("N");
    flag("--verbose", options.verbose, "Print every table of a run or an explanation");
    flag("--strict", options.strict,
         "Exit 3 on every alarm, and not only for a model that is rejected");
    path("--json", json, "Also write the result as JSON; - is standard output");
  }

  void timing(TimingOptions& options) {
    text("--algorithm", options.algorithm, "NAME",
         "One convolution algorithm, or all (the default)");
    text("--layout", options.layout, "NAME", "On a GPU: nchw (the default) or nhwc");
    text("--math", options.math, "NAME", "On a GPU: fp32, tf32 (the default) or fp16");
    text("--precision", options.precision, "NAME",
         "On a GPU: store values in fp32 (the default) or fp16");
    text("--workspace-limit", options.workspace_limit, "SIZE",
         "For a convolution; Caffe's is 8MiB");
  }

  void recipe(CompressOptions& options) {
    path("--recipe", options.recipe, "Compress by this recipe: a file, or a shipped one's name");
    path("--out", options.out, "The folder for the results (default: out)");
    list("--set", options.set, "KEY=VALUE", "Override a recipe key, such as target.macs=3");
    flag("--dry-run", options.dry_run,
         "Print the plan with its time and memory, and write no model");
    flag("--allow-command", options.allow_command,
         "Run the timing program that the recipe's file names");
    flag("--resume", options.resume, "Go on from where an interrupted run left off");
    path("--gpu-profile", options.gpu_profile,
         "Take only sizes that suit this GPU: h100, a100, t4 or a file");
    timing(options);
  }

  void measuring(MeasureOptions& options) {
    timing(options);
    path("--gpu-profile", options.gpu_profile,
         "Ask cuDNN about this GPU: h100, a100, t4 or a file");
    text("--batches", options.batches, "LIST",
         "Also time the whole network at these, such as 1,8,32");
    count("--iterations", options.iterations,
          "Runs of the whole network. Default: until the median is stable");
    flag("--forward-only", options.forward_only, "Leave out the backward pass");
  }

 private:
  CLI::App& app_;
};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "prune " + version());
    app_.require_subcommand(0, 1);
    app_.footer("Try: prune --recipe demo.yaml");
    add(app_, compress_, [this] { return compress(compress_); }).recipe(compress_);

    Command trainer =
        add(*app_.add_subcommand("finetune", "Train by a Caffe solver, or distil by a recipe"),
            finetune_, [this] { return finetune(finetune_); });
    trainer.path("--solver", finetune_.solver, "A solver.prototxt");
    trainer.path("--snapshot", finetune_.snapshot, "A .solverstate to start from");
    trainer.path("--baseline", finetune_.baseline,
                 "With --recipe: only finetune --model, to answer as this one");
    trainer.path("--baseline-weights", finetune_.baseline_weights, "Its weights");
    trainer.recipe(finetune_);

    Command sweeper =
        add(*app_.add_subcommand("sweep", "Accuracy against speed, for several targets"), sweep_,
            [this] { return sweep(sweep_); });
    sweeper.text("--targets", sweep_.targets, "LIST",
                 "Values for the recipe's target (default: 1.5,2,3,4)");
    sweeper.recipe(sweep_);

    Command profiler =
        add(*app_.add_subcommand("profile", "Measure a latency table, for target.table"), profile_,
            [this] { return profile(profile_); });
    profiler.text("--runtime", profile_.runtime, "NAME", kRuntimeHelp);
    profiler.path("--out", profile_.out, "The file to write (default: latency.json)");
    profiler.timing(profile_);

    add(*app_.add_subcommand("info", "Layers, shapes, costs, and what can be pruned"), info_,
        [this] { return info(info_); });

    Command tester = add(*app_.add_subcommand("test", "Accuracy, and agreement with a baseline"),
                         test_, [this] { return test(test_); });
    tester.path("--baseline", test_.baseline, "The model to compare with");
    tester.path("--baseline-weights", test_.baseline_weights, "Its weights");
    tester.path("--save-outputs", test_.save_outputs,
                "Write the network's outputs to this .npy file");
    tester.count("--iterations", test_.iterations, "Test only this many batches");

    Command timer =
        add(*app_.add_subcommand("time", "Time the whole network, and each layer by algorithm"),
            time_, [this] { return time(time_); });
    timer.measuring(time_);
    timer.text("--runtime", time_.runtime, "NAME", kRuntimeHelp);
    timer.path("--csv", time_.csv, "Write each iteration to this file");
    timer.flag("--whole-only", time_.whole_only, "Do not time each layer");
    timer.flag("--experiments", time_.experiments,
               "Also record what 'explain' needs to prove causes");

    Command explainer =
        add(*app_.add_subcommand("explain", "Why a model is not as fast as its MACs promise"),
            explain_, [this] { return explain(explain_); });
    explainer.path("--baseline", explain_.baseline,
                   "The original. Both may be files from 'time --json'");
    explainer.path("--baseline-weights", explain_.baseline_weights, "Its weights");
    explainer.path("--out", explain_.out, "The folder for the report (default: explain)");
    explainer.text("--runtime", explain_.runtime, "NAME",
                   "For a quantised model: onnxruntime (the default) or openvino");
    explainer.measuring(explain_);

    Command converter = add(*app_.add_subcommand("convert", "Convert between Caffe and ONNX"),
                            convert_, [this] { return convert(convert_); });
    converter.path("--out", convert_.out, "The .prototxt or .onnx file to write");
    converter.count("--pad-channels", convert_.pad_channels,
                    "Round widths up to multiples of this, with zeros");

    add(*app_.add_subcommand("export-profile", "Describe this machine's GPU for --gpu-profile"),
        export_, [this] { return export_profile(export_); })
        .path("--out", export_.out, "The file to write (default: standard output)");
  }

  int run(std::vector<std::string> arguments) {
    if (arguments.empty()) {
      std::cerr << app_.help();
      return kBadInput;
    }
    time_.like_caffe = translate_caffe_flags(arguments);
    std::reverse(arguments.begin(), arguments.end());
    try {
      app_.parse(arguments);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kBadInput;
    }
    const CLI::App* chosen =
        app_.get_subcommands().empty() ? &app_ : app_.get_subcommands().front();
    for (const CLI::Option* option : app_.get_options()) {
      if (chosen != &app_ && option->count() > 0)
        throw std::invalid_argument("put " + option->get_name() + " after '" + chosen->get_name() +
                                    "'");
    }
    const auto& [options, action] = actions_.at(chosen);
    const bool to_file = !json_.empty() && json_ != "-";
    if (to_file) options->reserved = {json_};
    try {
      const Result result = action();
      const bool was_read = deliver(result, to_file);
      return result.is_rejected ? kFellShort : was_read ? 0 : kFailure;
    } catch (const FellShort& error) {
      if (deliver(error.result(), to_file) && !error.result().json.empty())
        std::cerr << "prune: " << error.what() << '\n';
      return kFellShort;
    }
  }

 private:
  bool deliver(const Result& result, bool to_file) const {
    if (result.json.empty()) return true;
    std::cout << (json_ == "-" ? result.json : result.text) << std::flush;
    if (to_file) write_file(json_, result.json);
    return std::cout.good();
  }

  Command add(CLI::App& app, Options& options, std::function<Result()> action) {
    actions_[&app] = {&options, std::move(action)};
    Command command(app);
    command.common(options, json_);
    return command;
  }

  CLI::App app_{"Makes trained CNNs smaller and faster, and measures whether they really are.",
                "prune"};
  std::map<const CLI::App*, std::pair<Options*, std::function<Result()>>> actions_;
  Path json_;
  CompressOptions compress_;
  FinetuneOptions finetune_;
  SweepOptions sweep_;
  ProfileOptions profile_;
  Options info_;
  TestOptions test_;
  TimeOptions time_;
  ExplainOptions explain_;
  ConvertOptions convert_;
  ExportProfileOptions export_;
};

}  // namespace
}  // namespace prune

int main(int argc, char** argv) {
#if defined(__GLIBC__)
  // Every batch frees and takes megabytes. Handing them back would mean clearing their pages again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
  // A reader that has gone, such as head, must not end a run before its files are written.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return prune::CommandLine().run({argv + 1, argv + argc});
  } catch (const std::invalid_argument& error) {
    std::cerr << "prune: " << error.what() << '\n';
    return prune::kBadInput;
  } catch (const std::bad_alloc&) {
    std::cerr << "prune: out of memory; try a lower --memory, --batch or --threads\n";
  } catch (const std::exception& error) {
    std::cerr << "prune: " << error.what() << '\n';
  }
  return prune::kFailure;
}
