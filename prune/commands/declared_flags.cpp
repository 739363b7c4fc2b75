#include "prune/commands/declared_flags.h"

namespace prune {
namespace {

constexpr const char* kRuntimeHelp = "native (the default), cuda, caffe, onnxruntime or openvino";

Flags both(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Flags timing_flags(TimingOptions& options) {
  return both(
      flags_of(static_cast<Options&>(options)),
      {{"algorithm", &options.algorithm, "One convolution algorithm, or all (the default)", "NAME"},
       {"layout", &options.layout, "On a GPU: nchw (the default) or nhwc", "NAME"},
       {"math", &options.math, "On a GPU: fp32, tf32 (the default) or fp16", "NAME"},
       {"precision", &options.precision, "On a GPU: store values in fp32 (the default) or fp16",
        "NAME"},
       {"workspace-limit", &options.workspace_limit, "For a convolution; Caffe's is 8MiB",
        "SIZE"}});
}

Flags measuring_flags(MeasureOptions& options) {
  return both(
      timing_flags(options),
      {{"gpu-profile", &options.gpu_profile, "Ask cuDNN about this GPU: h100, a100, t4 or a file"},
       {"batches", &options.batches, "Also time the whole network at these, such as 1,8,32",
        "LIST"},
       {"iterations", &options.iterations,
        "Runs of the whole network. Default: until the median is stable"},
       {"forward-only", &options.forward_only, "Leave out the backward pass"}});
}

}  // namespace

Flags flags_of(Options& options) {
  return {
      {"model", &options.model, "The network: a prototxt or an .onnx file"},
      {"weights", &options.weights, "Its caffemodel (default: the one beside it), or 'random'"},
      {"input-shape", &options.input_shape, "Where neither the model nor its data says", "CxHxW"},
      {"data", &options.data,
       "Images: a folder, a 'path label' list, a data.yaml, an LMDB, IDX or .npy file"},
      {"test-data", &options.test_data, "Images to measure accuracy on"},
      {"preprocess", &options.preprocess,
       "A YAML file of color, resize, crop, letterbox, mean and std"},
      {"outputs", &options.outputs,
       "What the network gives: scores, tags, detections, masks, keypoints, embeddings or values",
       "KIND"},
      {"detection-layout", &options.detection_layout,
       "yolox, yolov5, yolov8, ssd or nanodet, where it is not recognised", "NAME"},
      {"labels", &options.labels,
       "For the test images: a folder of YOLO text or PNG masks, or a COCO JSON file"},
      {"device", &options.device, "cpu (the default), cuda or cuda:N", "NAME"},
      {"threads", &options.threads, "Default: every available processor"},
      {"pin", &options.pin, "Bind the threads to these processors, such as 0-3,8", "CPUS"},
      {"memory", &options.memory, "Such as 4GB. Default: half of the machine's", "SIZE"},
      {"batch", &options.batch, "Images at once"},
      {"seed", &options.seed, "For every random choice"},
      {"verbose", &options.verbose, "Print every table of a run or an explanation"}};
}

Flags flags_of(CompressOptions& options) {
  return both(
      timing_flags(options),
      {{"recipe", &options.recipe,
        "Compress by this recipe: a file, or a shipped one's name (default: auto.yaml)"},
       {"out", &options.out, "The folder for the results (default: out)"},
       {"set", &options.set, "Override a recipe key, such as target.macs=3", "KEY=VALUE"},
       {"dry-run", &options.dry_run, "Print the plan with its time and memory, and write no model"},
       {"validation-data", &options.validation_data, "Fresh images, which judge max_drop"},
       {"allow-command", &options.allow_command,
        "Run the timing program that the recipe's file names"},
       {"resume", &options.resume, "Go on from where an interrupted run left off"},
       {"gpu-profile", &options.gpu_profile,
        "Take only sizes that suit this GPU: h100, a100, t4 or a file"}});
}

Flags flags_of(FinetuneOptions& options) {
  return both(flags_of(static_cast<CompressOptions&>(options)),
              {{"solver", &options.solver, "A solver.prototxt"},
               {"snapshot", &options.snapshot, "A .solverstate to start from"},
               {"baseline", &options.baseline,
                "With --recipe: only finetune --model, to answer as this one"},
               {"baseline-weights", &options.baseline_weights, "Its weights"}});
}

Flags flags_of(SweepOptions& options) {
  return both(flags_of(static_cast<CompressOptions&>(options)),
              {{"targets", &options.targets, "Values for the recipe's target (default: 1.5,2,3,4)",
                "LIST"}});
}

Flags flags_of(ProfileOptions& options) {
  return both(timing_flags(options),
              {{"runtime", &options.runtime, kRuntimeHelp, "NAME"},
               {"out", &options.out, "The file to write (default: latency.json)"}});
}

Flags flags_of(TestOptions& options) {
  return both(
      flags_of(static_cast<Options&>(options)),
      {{"baseline", &options.baseline, "The model to compare with"},
       {"baseline-weights", &options.baseline_weights, "Its weights"},
       {"save-outputs", &options.save_outputs, "Write the network's outputs to this .npy file"},
       {"iterations", &options.iterations, "Test only this many batches"}});
}

Flags flags_of(TimeOptions& options) {
  return both(
      measuring_flags(options),
      {{"runtime", &options.runtime, kRuntimeHelp, "NAME"},
       {"csv", &options.csv, "Write each iteration to this file"},
       {"whole-only", &options.whole_only, "Do not time each layer"},
       {"experiments", &options.experiments, "Also record what 'explain' needs to prove causes"}});
}

Flags flags_of(ExplainOptions& options) {
  return both(
      measuring_flags(options),
      {{"baseline", &options.baseline, "The original. Both may be files from 'time --json'"},
       {"baseline-weights", &options.baseline_weights, "Its weights"},
       {"out", &options.out, "The folder for the report (default: explain)"},
       {"runtime", &options.runtime, "For a quantised model: onnxruntime (the default) or openvino",
        "NAME"}});
}

Flags flags_of(ConvertOptions& options) {
  return both(flags_of(static_cast<Options&>(options)),
              {{"out", &options.out, "The .prototxt or .onnx file to write"},
               {"pad-channels", &options.pad_channels,
                "Round widths up to multiples of this, with zeros"}});
}

Flags flags_of(ExportProfileOptions& options) {
  return both(flags_of(static_cast<Options&>(options)),
              {{"out", &options.out, "The file to write (default: standard output)"}});
}

}  // namespace prune
