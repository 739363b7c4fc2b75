#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "proto/files.h"
#include "prune/cli/caffe_flags.h"
#include "prune/commands/declared_flags.h"

namespace prune {
namespace {

constexpr int kBadInput = 2;
constexpr int kFailure = 1;
constexpr int kFellShort = 3;

void add_flag(CLI::App& app, const Flag& flag) {
  const std::string name = std::string("--") + flag.name;
  std::visit(
      [&]<class Value>(Value* value) {
        if constexpr (std::is_same_v<Value, bool>) {
          app.add_flag(name, *value, flag.help);
        } else if constexpr (std::is_same_v<Value, int>) {
          app.add_option(name, *value, flag.help)
              ->type_name("N")
              ->check(CLI::Range(1, 1 << 30).description(""));
        } else if constexpr (std::is_same_v<Value, std::optional<uint64_t>>) {
          app.add_option_function<uint64_t>(
                 name, [value](const uint64_t& given) { *value = given; }, flag.help)
              ->type_name("N");
        } else if constexpr (std::is_same_v<Value, Path>) {
          app.add_option_function<std::string>(
                 name, [value](const std::string& given) { *value = given; }, flag.help)
              ->type_name("PATH");
        } else {
          app.add_option(name, *value, flag.help)->type_name(flag.type)->allow_extra_args(false);
        }
      },
      flag.value);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "prune " + version());
    app_.require_subcommand(0, 1);
    app_.footer("Try: prune --recipe demo.yaml");
    add(&app_, compress);
    add(app_.add_subcommand("finetune", "Train by a Caffe solver, or distil by a recipe"),
        finetune);
    add(app_.add_subcommand("sweep", "Accuracy against speed, for several targets"), sweep);
    add(app_.add_subcommand("profile", "Measure a latency table, for target.table"), profile);
    add(app_.add_subcommand("info", "Layers, shapes, costs, and what can be pruned"), info);
    add(app_.add_subcommand("test", "Accuracy, and agreement with a baseline"), test);
    time_ = add(app_.add_subcommand("time", "Time the whole network, and each layer by algorithm"),
                prune::time);
    add(app_.add_subcommand("explain", "Why a model is not as fast as its MACs promise"), explain);
    add(app_.add_subcommand("convert", "Convert between Caffe and ONNX"), convert);
    add(app_.add_subcommand("export-profile", "Describe this machine's GPU for --gpu-profile"),
        export_profile);
  }

  int run(std::vector<std::string> arguments) {
    if (arguments.empty()) {
      std::cerr << app_.help();
      return kBadInput;
    }
    time_->like_caffe = translate_caffe_flags(arguments);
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

  template <class Own>
  Own* add(CLI::App* app, Result (*command)(const Own&)) {
    const auto options = std::make_shared<Own>();
    options->log = &std::cerr;
    options->log_is_terminal = isatty(STDERR_FILENO) != 0;
    actions_[app] = {options.get(), [=] { return command(*options); }};
    for (const Flag& flag : flags_of(*options)) add_flag(*app, flag);
    add_flag(*app, {"strict", &options->strict,
                    "Exit 3 on every alarm, and not only for a model that is rejected"});
    add_flag(*app, {"json", &json_, "Also write the result as JSON; - is standard output"});
    return options.get();
  }

  CLI::App app_{"Makes trained CNNs smaller and faster, and measures whether they really are.",
                "prune"};
  std::map<const CLI::App*, std::pair<Options*, std::function<Result()>>> actions_;
  Path json_;
  TimeOptions* time_;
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
